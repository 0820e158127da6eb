#include "framework/tensor/gather/timeline.h"

#include "framework/base/error.h"

namespace graft::detail {

void Timeline::require_unchanged(const Read& read) const {
  const auto [value, reader] = read;
  const auto write = writes_.find(value);
  const auto computed = computed_at_.find(reader);
  if (write == writes_.end() || computed == computed_at_.end()) return;
  if (write->second.time < computed->second) return;
  throw Error(text("the backprop of ", state_.describe(reader), " needs the value that ",
                   state_.describe(value), " had in the forward code, but it is overwritten at ",
                   to_string(write->second.where)));
}

void Timeline::read_by_backprop(TensorId value, TensorId reader) {
  // A scan's own loops write its stacks and the values of its body, and restore them in order.
  const TensorRecord& record = state_.tensors[value];
  if (record.kind == TensorKind::computed && record.forward.empty()) return;
  reads_.push_back({.value = value, .reader = reader});
  require_unchanged(reads_.back());
}

void Timeline::defined(const Steps& body) {
  for_each_assign(body, [&](const Assign& assign) {
    if (assign.target.field == Field::value) written_by_functions_.insert(assign.target.id());
  });
}

void Timeline::called(const CallStep& call) {
  const TensorRecord& callee = state_.tensors[call.callee];
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const TensorId argument = call.arguments[i];
    const bool is_passed_on = state_.tensors[argument].is_argument;
    // Nothing is known of a function that is itself an argument, nor yet of one that calls itself.
    const bool is_known = !callee.is_argument && !is_passed_on;
    if (is_known && !written_by_functions_.contains(callee.callable->parameters[i])) continue;
    written(argument, callee.where);
    if (is_passed_on) written_by_functions_.insert(argument);
  }
  for (const TensorId id : written_by_functions_) written(id, callee.where);
}

void Timeline::end_loop(LoopStart start) const {
  for (size_t i = start.reads; i < reads_.size(); ++i) {
    const bool is_computed_in_each_round = was_computed_after(reads_[i].reader, start.time);
    if (!is_computed_in_each_round) require_unchanged(reads_[i]);
  }
}

bool Timeline::was_written_after(TensorId id, Time time) const {
  const auto write = writes_.find(id);
  return write != writes_.end() && write->second.time > time;
}

bool Timeline::was_computed_after(TensorId id, Time time) const {
  const auto computed = computed_at_.find(id);
  return computed != computed_at_.end() && computed->second > time;
}

std::optional<TensorId> Timeline::newer_operand(TensorId id) const {
  const auto own = computed_at_.find(id);
  if (own == computed_at_.end()) return std::nullopt;
  for (const TensorId operand : state_.tensors[id].operands) {
    if (was_computed_after(operand, own->second)) return operand;
  }
  return std::nullopt;
}

void Timeline::require_same_operands(TensorId id) const {
  const std::optional<TensorId> operand = newer_operand(id);
  if (!operand) return;
  throw Error(text("the backprop of ", state_.describe(id), " needs the value that ",
                   state_.describe(*operand),
                   " had in the forward code, but a later step has computed it again"));
}

}  // namespace graft::detail
