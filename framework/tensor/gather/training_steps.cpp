// What each training step of a routine computes anew, so that it equals a run of its own:
//
//   loss; backprop; w -= w.grad; loss; backprop    =>    the second `loss` is computed from the new w
//   loop { loss; backprop; w -= w.grad }           =>    the loss's code stands in the loop, not before it
//   loop { step; total += metric }                 =>    so does the metric's
//
// Each step also draws its own random numbers, and updates running statistics once.

#include <algorithm>
#include <utility>

#include "framework/tensor/gather/gatherer.h"
#include "framework/tensor/gather/staging.h"

namespace graft::detail {
namespace {

// A number or a local variable, whose forward code only fills it.
bool is_only_filled(const TensorRecord& record) {
  bool only_fills = true;
  for_each_assign(record.forward, [&](const Assign& assign) { only_fills &= !assign.logic; });
  return only_fills;
}

}  // namespace

void Gatherer::survey(const Steps& code) {
  step_starts_.merge(find_step_starts(state_, code));
  collect_written(state_, code, written_);
}

// Tensors that are listed just before a loss, such as its logits, belong to its step.
void Gatherer::start_step_at(std::span<const Step> steps) {
  std::vector<TensorId> listed;
  std::vector<TensorId> losses;
  for (const Step& step : steps) {
    const auto* forward = std::get_if<ForwardStep>(&step);
    if (forward == nullptr) break;
    listed.push_back(forward->tensor);
    if (const auto start = step_starts_.extract(forward))
      losses.insert(losses.end(), start.mapped().begin(), start.mapped().end());
  }
  if (losses.empty()) return;

  open_step();
  forget_outdated(listed, false);
  awaiting_backprop_.insert(losses.begin(), losses.end());
  for (const TensorId id : reach(state_, losses)) facts_[id].is_in_a_step = true;
}

void Gatherer::open_step() {
  Visit& visit = visits_[current_visit()];
  if (visit.has_step) return;
  apply_updates([](const PendingUpdate&) { return true; });
  visit.has_step = true;
  visit.saved_for_undo.clear();
  start_random_stream();
}

// A body that holds a step is like a run of its own, from its first statement on.
void Gatherer::start_round() {
  visits_[current_visit()].round = current_visit();
  open_step();
}

// Whether the step draws random numbers is not known yet, so the statement stays blank until it does.
void Gatherer::start_random_stream() {
  std::shared_ptr<Assign>& advance = visits_[current_visit()].advance;
  advance = std::make_shared<Assign>();
  add(advance);
}

void Gatherer::note_draw() {
  Assign& advance = *visits_[current_visit()].advance;
  if (advance.value != nullptr) return;
  const Tensor counter = state_.handle(state_.names.at("random_step"));
  const Steps steps = state_.record({}, [&] { counter.value() += 1; });
  advance = *std::get<AssignPtr>(steps.back());
  state_.solver.close_members(*advance.logic);
  versions_.written(advance.target.id(), advance.where);
}

void Gatherer::drop_blank_statements(Steps& steps) {
  std::erase_if(steps, [&](const Step& step) {
    const auto* assign = std::get_if<AssignPtr>(&step);
    return assign != nullptr && (*assign)->value == nullptr;
  });
  for (Step& step : steps) {
    std::visit(
        [&](auto& kind) {
          if constexpr (requires { kind.body; }) drop_blank_statements(kind.body);
        },
        step);
  }
}

bool Gatherer::has_changed_source(TensorId id) {
  const TensorRecord& record = state_.tensors[id];
  return std::ranges::any_of(record.operands, [&](TensorId operand) {
    const auto& stored = state_.tensors[operand].stored;
    if (stored == nullptr && !facts_[operand].is_assigned) return false;
    const auto stages_it = [&](TensorId staged) { return staged == operand || staged == stored->staged; };
    const bool is_own_update = stored != nullptr && std::ranges::any_of(record.stages, stages_it);
    return !is_own_update && versions_.was_written_after(operand, facts_[id].as_of);
  });
}

bool Gatherer::follows_any(TensorId id, const std::set<TensorId>& operands) const {
  return std::ranges::any_of(state_.tensors[id].operands,
                             [&](TensorId operand) { return operands.contains(operand); });
}

bool Gatherer::is_stale(TensorId id, const std::set<TensorId>& forgotten) {
  return follows_any(id, forgotten) || versions_.newer_operand(id) || has_changed_source(id);
}

void Gatherer::forget_outdated(const std::vector<TensorId>& roots, bool is_replay) {
  const VisitId here = current_visit();
  std::set<TensorId> forgotten;
  const auto is_outdated = [&](TensorId id, const Facts& facts) {
    // A body may run at any time, or many times, so nothing from outside it is sure to be current.
    if (scope_ != state_.tensors[id].scope && facts.placed_in != here) return true;
    if (!is_computed(id)) return facts.was_computed;
    if (!is_replay && facts.has_effects && facts.is_spent) return true;
    return is_stale(id, forgotten);
  };
  for (const TensorId id : reach(state_, roots, [&](TensorId each) { return !facts_[each].is_assigned; })) {
    Facts& facts = facts_[id];
    if (is_only_filled(state_.tensors[id]) || !is_outdated(id, facts)) continue;
    facts.valid_in = no_visit;
    facts.placed_in = here;
    forgotten.insert(id);
  }
  if (forgotten.empty()) return;
  // What follows from those, such as a metric, is computed again when it is next used. The values of another
  // step stay: its backprop may be still to come, or they are read after the run.
  for (auto& [id, facts] : facts_) {
    if (!facts.was_computed || facts.is_in_a_step || facts.is_assigned || !follows_any(id, forgotten))
      continue;
    facts.valid_in = no_visit;
    forgotten.insert(id);
  }
}

// Code around a step comes again with each round, and then computes again what it was the first to ask for.
// What other code asked for first, such as a copy of the weights from before the rounds, stays.
void Gatherer::renew_for(const Asker& asker, const std::vector<TensorId>& roots) {
  const VisitId round = visits_[current_visit()].round;
  if (round == no_visit && backprops_ == 0) return;
  const auto is_its_own = [&](TensorId id) {
    const Facts& facts = facts_[id];
    if (facts.is_assigned || written_.contains(id)) return false;
    return !is_computed(id) || facts.first_asker == asker;
  };
  std::set<TensorId> forgotten;
  for (const TensorId id : reach(state_, roots, is_its_own)) {
    if (is_only_filled(state_.tensors[id])) continue;
    Facts& facts = facts_[id];
    if (is_computed(id)) {
      const bool is_from_an_earlier_step = facts.backprops_before < backprops_;
      const bool is_outdated = is_from_an_earlier_step && (facts.has_effects || is_stale(id, forgotten));
      if (!is_outdated && facts.placed_in >= round) continue;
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
  for (TensorId id = made.first; id < made.end; ++id) {
    if (!state_.tensors.contains(id)) continue;
    const TensorRecord& record = state_.tensors[id];
    if (record.forward.empty() || visits_.out(record.scope) == nullptr) continue;
    Facts& facts = facts_[id];
    const bool is_from_last_time =
        earlier != last_included_.end() && !versions_.was_computed_after(id, earlier->second);
    const bool would_stand_outside = record.scope != scope_ && facts.placed_in != current_visit();
    const bool holds_writes = is_computed(id) && facts.is_assigned;
    if (!is_from_last_time && (!would_stand_outside || holds_writes)) continue;
    facts.valid_in = no_visit;
    facts.placed_in = current_visit();
  }
}

void Gatherer::start_backprop(TensorId loss) {
  if (awaiting_backprop_.erase(loss) == 0) forget_outdated({loss}, true);
  need(loss, {.is_replay = true});
  for (const TensorId id : reach(state_, {loss})) {
    facts_[id].is_spent = true;
    facts_[id].is_in_a_step = true;
  }
  for (const TensorId staged : staged_behind(state_, loss)) emit(keep_step_open(state_, staged), {});
  for (VisitId visit = current_visit(); visit != no_visit; visit = visits_[visit].parent)
    visits_[visit].has_step = false;
  ++backprops_;
  ledger_.watch_frozen(loss);
}

}  // namespace graft::detail
