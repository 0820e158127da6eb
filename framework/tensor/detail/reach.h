#pragma once

#include <unordered_map>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// The roots and all tensors behind them, in order of creation. Only those that `enter` accepts are included
/// and looked behind. It does not recurse, so a chain may be of any length.
std::vector<TensorId> reach(const GraphState& state, const std::vector<TensorId>& roots,
                            const std::function<bool(TensorId)>& enter = {});

/// Which tensors need a gradient, given the parameters that are frozen now.
class GradientNeeds {
 public:
  explicit GradientNeeds(const GraphState& state) : state_(state) {}

  bool needs(TensorId id);

  /// The tensors that backprop from the roots reaches, in order of creation.
  std::vector<TensorId> behind(const std::vector<TensorId>& roots, std::optional<ScopeId> within = {});

 private:
  const GraphState& state_;
  std::unordered_map<TensorId, bool> known_;
};

}  // namespace graft::detail
