#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Counts the events of a routine in the order of its code: a tensor is computed, or a statement writes one.
using Time = size_t;

/// When each tensor was last computed and last written, as far as gathering has come. It tells which values
/// are out of date, and refuses backprop that would read one:
///
///   y = w * x;  w = 0;  backprop(y)      "the backprop of 'y' needs the value that 'w' had ..."
///
/// It is about tensors, in code that is not complete yet. Passes ask the IR's analyses about nodes instead.
class Timeline {
 public:
  explicit Timeline(const GraphState& state) : state_(state) {}

  void written(TensorId id, Where where) { writes_[id] = {.time = ++clock_, .where = where}; }
  void computed(TensorId id) { computed_at_[id] = ++clock_; }
  /// Throws if `value` was written after `reader` was computed.
  void read_by_backprop(TensorId value, TensorId reader);

  Time now() const { return clock_; }
  bool was_written_after(TensorId id, Time time) const;
  bool was_computed_after(TensorId id, Time time) const;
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
    Time time = 0;
  };
  LoopStart begin_loop() const { return {.reads = reads_.size(), .time = clock_}; }
  void end_loop(LoopStart start) const;

 private:
  struct Write {
    Time time = 0;
    Where where;
  };
  struct Read {
    TensorId value = 0;
    TensorId reader = 0;
  };
  void require_unchanged(const Read& read) const;

  const GraphState& state_;
  Time clock_ = 0;
  std::unordered_map<TensorId, Write> writes_;
  std::unordered_map<TensorId, Time> computed_at_;
  std::vector<Read> reads_;  ///< By backprop.
  std::set<TensorId> written_by_functions_;
};

}  // namespace graft::detail
