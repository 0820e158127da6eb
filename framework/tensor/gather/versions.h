#pragma once

#include <set>
#include <unordered_map>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Follows a routine's writes in order, to refuse backprop that would read a value which has changed since
/// the forward code read it.
class Versions {
 public:
  explicit Versions(const GraphState& state) : state_(state) {}

  void written(TensorId id, Where where) { writes_[id] = {++clock_, where}; }
  void computed(TensorId id) { computed_at_[id] = ++clock_; }
  /// Throws if `value` was written after `reader` was computed.
  void read_by_backprop(TensorId value, TensorId reader);

  size_t now() const { return clock_; }
  bool was_written_after(TensorId id, size_t time) const;
  bool was_computed_after(TensorId id, size_t time) const;
  /// An operand that has been computed again since the tensor was, if there is one.
  std::optional<TensorId> newer_operand(TensorId id) const;
  /// Throws if there is one: backprop would mix two forward passes.
  void require_same_operands(TensorId id) const;

  /// A call counts as writing all that any function may write.
  void defined(const Steps& body);
  void called(const CallStep& call);

  /// In a loop, a read also comes after the writes that follow it.
  struct LoopStart {
    size_t reads = 0;
    size_t time = 0;
  };
  LoopStart begin_loop() const { return {.reads = reads_.size(), .time = clock_}; }
  void end_loop(LoopStart start) const;

 private:
  struct Write {
    size_t time = 0;
    Where where;
  };
  void check(TensorId value, TensorId reader) const;

  const GraphState& state_;
  size_t clock_ = 0;
  std::unordered_map<TensorId, Write> writes_;
  std::unordered_map<TensorId, size_t> computed_at_;
  std::vector<std::pair<TensorId, TensorId>> reads_;
  std::set<TensorId> written_by_functions_;
};

}  // namespace graft::detail
