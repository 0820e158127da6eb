// A routine computes each tensor once. This file has the exceptions, which make several training steps in
// one routine equal as many runs of one step:
//
//   loss; backprop; w -= w.grad; loss; backprop    =>    the second `loss` is computed from the new w
//   loop { loss; backprop; w -= w.grad }           =>    the loss's code stands in the loop, not before it
//   loop { step; total += metric }                 =>    so does the metric's
//
// To *forget* a tensor is to clear its `valid_in`, so that its next use adds its code again, at `placed_in`.

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {
namespace {

// A number or a local variable, whose forward code only fills it.
bool is_only_filled(const TensorRecord& record) {
  bool only_fills = true;
  for_each_assign(record.forward, [&](const Assign& assign) { only_fills &= !assign.logic; });
  return only_fills;
}

// Whether the operand is state that the tensor's own code updates, or the staged copy of such state.
bool is_updated_by(const GraphState& state, TensorId operand, const TensorRecord& record) {
  const auto& stored = state.tensors[operand].stored;
  if (stored == nullptr) return false;
  return std::ranges::any_of(record.stages,
                             [&](TensorId staged) { return staged == operand || staged == stored->staged; });
}

}  // namespace

// At the start of a step: forgets what the step needs and would find out of date.
void Gatherer::forget_outdated(const std::vector<TensorId>& wanted, Run run) {
  const VisitId here = current_visit();
  std::set<TensorId> forgotten;
  const auto is_outdated = [&](TensorId id, const Facts& facts) {
    // A body may run at any time, or many times, so nothing from outside it is sure to be current.
    if (scope_ != state_.tensors[id].scope && facts.placed_in != here) return true;
    if (!is_computed(id)) return facts.was_computed;
    if (run == Run::fresh && facts.has_effects && facts.is_spent) return true;
    return is_stale(id, forgotten);
  };
  const auto may_be_forgotten = [&](TensorId id) { return !facts_[id].is_assigned; };
  for (const TensorId id : reach(state_, wanted, may_be_forgotten)) {
    Facts& facts = facts_[id];
    if (is_only_filled(state_.tensors[id]) || !is_outdated(id, facts)) continue;
    facts.valid_in = no_visit;
    facts.placed_in = here;
    forgotten.insert(id);
  }
  if (!forgotten.empty()) forget_followers(std::move(forgotten));
}

// What follows from forgotten tensors, such as a metric, is computed again when it is next used. The values
// of another step stay: its backprop may be still to come, or they are read after the run.
void Gatherer::forget_followers(std::set<TensorId> forgotten) {
  for (auto& [id, facts] : facts_) {
    if (!facts.was_computed || facts.is_in_a_step || facts.is_assigned) continue;
    if (!follows_any(id, forgotten)) continue;
    facts.valid_in = no_visit;
    forgotten.insert(id);
  }
}

// Code around a step comes again with each round, and then computes again what it was the first to ask for.
// What other code asked for first, such as a copy of the weights from before the rounds, stays.
void Gatherer::renew_for(const Asker& asker, const std::vector<TensorId>& wanted) {
  const VisitId round = visits_[current_visit()].round;
  if (round == no_visit && backprops_ == 0) return;
  const auto is_the_askers = [&](TensorId id) {
    const Facts& facts = facts_[id];
    if (facts.is_assigned || written_.contains(id)) return false;
    return !is_computed(id) || facts.first_asker == asker;
  };
  std::set<TensorId> forgotten;
  for (const TensorId id : reach(state_, wanted, is_the_askers)) {
    if (is_only_filled(state_.tensors[id])) continue;
    Facts& facts = facts_[id];
    if (is_computed(id)) {
      const bool is_from_an_earlier_step = facts.backprops_before < backprops_;
      const bool is_outdated = is_from_an_earlier_step && (facts.has_effects || is_stale(id, forgotten));
      const bool is_inside_round = facts.placed_in >= round;
      if (is_inside_round && !is_outdated) continue;
      // It is a part of the step that is to come, and needs that step's random numbers.
      if (!step_starts_.empty() && (facts.leads_a_step || facts.is_in_a_step)) open_step();
    }
    if (facts.was_computed) forgotten.insert(id);
    facts.valid_in = no_visit;
    facts.placed_in = std::max(facts.placed_in, round);
  }
}

// Code that is included twice, or in a body, computes the tensors that it made each time that it runs.
void Gatherer::forget_own(Made made) {
  const auto earlier = last_included_.find(made);
  const bool was_included = earlier != last_included_.end();
  for (TensorId id = made.first; id < made.end; ++id) {
    if (!state_.tensors.contains(id)) continue;
    const TensorRecord& record = state_.tensors[id];
    if (record.forward.empty() || visits_.out(record.scope) == nullptr) continue;
    Facts& facts = facts_[id];
    const bool is_from_last_time = was_included && !timeline_.was_computed_after(id, earlier->second);
    const bool would_stand_outside = record.scope != scope_ && facts.placed_in != current_visit();
    const bool holds_writes = is_computed(id) && facts.is_assigned;
    if (is_from_last_time || (would_stand_outside && !holds_writes)) {
      facts.valid_in = no_visit;
      facts.placed_in = current_visit();
    }
  }
}

// Whether an operand has changed since the tensor was computed, or is about to.
bool Gatherer::is_stale(TensorId id, const std::set<TensorId>& forgotten) {
  return follows_any(id, forgotten) || timeline_.newer_operand(id) || has_changed_source(id);
}

bool Gatherer::follows_any(TensorId id, const std::set<TensorId>& operands) const {
  return std::ranges::any_of(state_.tensors[id].operands,
                             [&](TensorId operand) { return operands.contains(operand); });
}

// Whether a statement has written an operand since, as an optimizer writes a weight.
bool Gatherer::has_changed_source(TensorId id) {
  const TensorRecord& record = state_.tensors[id];
  return std::ranges::any_of(record.operands, [&](TensorId operand) {
    const bool is_variable = state_.tensors[operand].stored != nullptr || facts_[operand].is_assigned;
    if (!is_variable || is_updated_by(state_, operand, record)) return false;
    return timeline_.was_written_after(operand, facts_[id].as_of);
  });
}

}  // namespace graft::detail
