// Which plans a routine keeps: those that it used last, as many as `max_plans` and the graph's budget allow.

#include <algorithm>
#include <optional>
#include <utility>

#include "framework/runtime/forks.h"
#include "framework/runtime/resident_memory.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {

std::list<detail::Specialised>::iterator Routine::State::plan_for(const SizeValues& sizes) {
  const std::optional<detail::RoundedSizes> rounded =
      rounding_for(sizes) != nullptr ? rounding->round(sizes) : std::nullopt;
  return std::ranges::find_if(plans, [&](const detail::Specialised& plan) {
    const bool has_the_sizes =
        plan.is_padded() && rounded ? plan.lowered().padded_sizes == rounded->values : plan.sizes() == sizes;
    if (!has_the_sizes || !plan.has_its_threads()) return false;
    return graph->options.memory == 0 || plan.is_the_plan_for(budget->room());
  });
}

void Routine::State::find_plan(SizeValues sizes) {
  signature.clear();
  if (!first_sizes) first_sizes = sizes;
  set_outdated_plans_aside();
  plan_announced(sizes);
  if (const auto known = plan_for(sizes); known != plans.end()) {
    plans.splice(plans.begin(), plans, known);
    plans.front().set_sizes(std::move(sizes));
  } else if (backend == Backend::interpreter) {
    scheduler::Options options = compile_options();
    options.is_interpreted = true;
    plans.emplace_front(*graph, *gathered, std::move(sizes), options);
  } else {
    add_plan(sizes);
  }
}

void Routine::State::add_plan(const SizeValues& sizes) {
  // A budget has no room for a new plan beside all that may be kept.
  drop_plans_beyond_budget(/*plans_to_come=*/1);
  plan_end(sizes);
  plans.splice(plans.begin(), make_plan_to_run(sizes, compile_options()));
  if (graph->options.memory == 0) return;
  budget->note_plan(plans.front().run_bytes());
  drop_plans_beyond_budget();
  runtime::return_free_heap();
}

void Routine::State::set_outdated_plans_aside() {
  for (auto plan = plans.begin(); plan != plans.end();) {
    const auto each = plan++;
    if (!is_current(*graph, each->lowered(), precision))
      outdated_plans.splice(outdated_plans.end(), plans, each);
  }
}

// Not while a run is under way, whose inputs may be results that an old plan holds.
void Routine::State::drop_old_plans() {
  outdated_plans.clear();
  while (plans.size() > max_plans) plans.pop_back();
  drop_plans_beyond_budget();
}

void Routine::State::drop_plans_beyond_budget(size_t plans_to_come) {
  // There is always room for one.
  if (graph->options.memory == 0 || plans.size() + plans_to_come <= 1) return;
  const runtime::ForkDelay takes_locks;
  while (plans.size() + plans_to_come > budget->most_plans()) plans.pop_back();
}

}  // namespace graft
