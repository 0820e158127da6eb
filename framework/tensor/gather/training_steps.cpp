// Where the training steps of a routine start and end. A step starts at the request for a loss that is
// backpropagated afterwards. It must equal a run of its own, so it draws its own random numbers:
//
//   loss; backprop; loss; backprop    =>    random_step += 1; loss; backprop
//                                           random_step += 1; loss; backprop
//
// It also updates running statistics once (state_updates.cpp), and computes again whatever the step before
// it has outdated (recompute.cpp). A *round* is a loop's or a function's body that holds a step.

#include <memory>
#include <span>
#include <vector>

#include "framework/tensor/gather/gatherer.h"
#include "framework/tensor/gather/staging.h"

namespace graft::detail {

// Looks ahead in code that is about to be gathered.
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
  forget_outdated(listed, Run::fresh);
  awaiting_backprop_.insert(losses.begin(), losses.end());
  for (const TensorId id : reach(state_, losses)) facts_[id].is_in_a_step = true;
}

void Gatherer::open_step() {
  Visit& visit = visits_[current_visit()];
  if (visit.has_step) return;
  apply_all_updates();
  visit.has_step = true;
  visit.saved_for_undo.clear();
  start_random_stream();
}

// A body that holds a step is like a run of its own, from its first statement on.
void Gatherer::start_round() {
  visits_[current_visit()].round = current_visit();
  open_step();
}

// Comes before the loss's backprop. The next request for a loss then starts a new step.
void Gatherer::end_forward_pass(TensorId loss) {
  const bool was_requested = awaiting_backprop_.erase(loss) > 0;
  if (!was_requested) forget_outdated({loss}, Run::replay);
  need(loss, {.run = Run::replay});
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

// Whether the step draws random numbers is not known yet, so the statement stays blank until it does.
void Gatherer::start_random_stream() {
  std::shared_ptr<Assign>& advance = visits_[current_visit()].advance;
  advance = std::make_shared<Assign>();
  add(advance);
}

// Fills in the blank statement.
void Gatherer::note_draw() {
  Assign& advance = *visits_[current_visit()].advance;
  if (advance.value != nullptr) return;
  const Tensor counter = state_.handle(state_.names.at("random_step"));
  const Steps steps = state_.record({}, [&] { counter.value() += 1; });
  advance = *std::get<AssignPtr>(steps.back());
  state_.solver.close_members(*advance.logic);
  timeline_.written(advance.target.id(), advance.where);
}

void Gatherer::drop_blank_statements(Steps& steps) {
  std::erase_if(steps, [&](const Step& step) {
    const auto* assign = std::get_if<AssignPtr>(&step);
    return assign != nullptr && (*assign)->value == nullptr;
  });
  for (Step& step : steps) {
    if (Steps* body = body_of(step)) drop_blank_statements(*body);
  }
}

}  // namespace graft::detail
