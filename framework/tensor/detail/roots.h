#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/ir/node.h"
#include "framework/tensor/detail/steps.h"

namespace graft::detail {

/// Who has consumed each tensor. A tensor is a *root* until something consumes it. Its first consumer
/// *embeds* it, and a second makes it *shared*:
///
///   h = exp(x)        h is a root
///   a = h + 1         h is embedded in a
///   b = h * 2         h is shared
///
/// The graph tells its table of each consumer as that is written, and answers `is_fwd_root` from it.
/// Gathering tells a fresh table of the consumers that one routine runs, and that decides the fuser's
/// candidates (schedule/embed.cpp). So in a routine that computes only `a`, h is still embedded.
class Roots {
 public:
  /// An operator consumes each operand once, however often its code reads it. If it is differentiable, its
  /// backprop consumes their gradients.
  void add_operator(const std::vector<TensorId>& operands, bool is_differentiable);
  /// A statement outside any operator consumes each value that it reads or writes.
  void add_statement(const Assign& assign);
  void add_call(const CallStep& call);
  void add_exchange(const ExchangeStep& exchange);
  /// Backprop that starts at the tensor, or ends there, without being an operator's.
  void add_backprop(TensorId id) { entries_[id].is_in_backprop = true; }

  /// The program consumes the tensor: it reads it after the run. No other consumer can then embed it.
  void keep(TensorId id) { entries_[id].is_kept = true; }
  /// The tensor is a part of something else, as an operator's temporary or a loop's counter is. It counts as
  /// shared, and is no root of either kind.
  void make_internal(TensorId id);

  /// By its consumers in the code. The program is none of those, so a result that nothing reads is a root.
  ir::Standing standing(TensorId id) const;
  /// Whether nothing at all has consumed it, not even the program.
  bool is_forward_root(TensorId id) const;
  /// For a tensor that has a gradient.
  bool is_backprop_root(TensorId id) const { return !entry(id).is_in_backprop; }

  /// Forgets the tensors that have been freed.
  void keep_only(const std::unordered_set<TensorId>& ids);

 private:
  struct Entry {
    ir::Standing standing = ir::Standing::root;
    bool is_kept = false;
    bool is_in_backprop = false;
  };

  Entry entry(TensorId id) const;
  void consume(TensorId id);
  void consume(const Ref& ref);

  std::unordered_map<TensorId, Entry> entries_;
};

}  // namespace graft::detail
