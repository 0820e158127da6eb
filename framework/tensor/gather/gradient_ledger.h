#pragma once

#include <map>
#include <set>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Notes in the code that is being written that it holds for the loss's parameters as they are frozen now,
/// and that it takes the gradients of those that it updates for the loss's. A compile in which either is
/// untrue fails.
void note_written_for(const Tensor& loss, const std::string& writer, const std::vector<Tensor>& updated = {});

struct FrozenFlag {
  TensorId parameter = 0;
  bool is_frozen = false;
};

/// Throws if a parameter has been frozen or unfrozen since the flags were taken.
void require_same_frozen(const GraphState& state, const std::vector<FrozenFlag>& flags);

/// Follows whose gradients the parameters hold in a routine, to refuse an update on those of another loss:
///
///   grad_update(a); grad_update(b); optimizer_of_a.update()      b's `zero_grads` has wiped a's gradients
class GradientLedger {
 public:
  explicit GradientLedger(const GraphState& state) : state_(state) {}

  void zeroed(TensorId parameter, TensorId loss);
  void added(TensorId parameter, TensorId loss);
  /// Code that reads a gradient before it is wiped, and writes it afterwards, combines the losses by hand.
  void read(TensorId parameter);
  void rewritten(TensorId parameter);
  /// Throws if the loss's gradients were wiped before they were used, or if the step is out of date.
  void expected(const ExpectationStep& step);

  /// Notes that the routine's code depends on which parameters behind the loss are frozen.
  void watch_frozen(TensorId loss);
  std::vector<FrozenFlag> frozen() const;

 private:
  struct Account {
    std::set<TensorId> unused;              ///< The losses whose gradients it holds, and nothing has used.
    std::map<TensorId, TensorId> wiped_by;  ///< For each loss whose gradient it lost unused, the other loss.
    std::set<TensorId> read;                ///< The losses whose latest gradients a statement has read.
  };

  const GraphState& state_;
  std::map<TensorId, Account> accounts_;
  std::set<TensorId> watched_;
};

}  // namespace graft::detail
