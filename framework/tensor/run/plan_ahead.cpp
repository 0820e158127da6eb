// One thread makes a plan, while the others idle. So where a routine is told the sizes to come, several
// threads make a plan each. Those are the very plans that the runs would have made.

#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/runtime/forks.h"
#include "framework/runtime/resident_memory.h"
#include "framework/runtime/threads.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

// Each holds some tens of megabytes, and they take turns to lower, which is a sixth of the work.
constexpr size_t most_planners = 4;

size_t planners_for(const GraphOptions& options) {
  // A budget has room to make just one plan at a time.
  if (options.memory > 0) return 1;
  return std::min(static_cast<size_t>(runtime::guaranteed_threads(options.threads)), most_planners);
}

}  // namespace

void Routine::announce(Bindings bindings) {
  State& state = this->state();
  const runtime::ForkDelay takes_locks;
  SizeValues sizes = infer_sizes(*state.graph, bindings);
  if (state.backend == Backend::interpreter || planners_for(state.graph->options) == 1) return;
  const bool has_room = state.plans.size() + state.announced.size() < state.max_plans;
  const bool is_known =
      state.plan_for(sizes) != state.plans.end() || std::ranges::count(state.announced, sizes) > 0;
  const bool may_share_a_plan = state.rounding != nullptr && state.rounding->round(sizes);
  if (has_room && !is_known && !may_share_a_plan) state.announced.push_back(std::move(sizes));
}

void Routine::State::plan_announced(const SizeValues& sizes) {
  if (announced.empty()) return;
  const std::vector<SizeValues> wanted = std::exchange(announced, {});
  const scheduler::Options options = compile_options();
  plan_end(sizes);

  std::vector<std::list<detail::Specialised>> made(wanted.size());
  std::atomic<size_t> next = 0;
  const auto make_plans = [&] {
    for (size_t i = next++; i < wanted.size(); i = next++) {
      try {
        made[i] = make_plan_to_run(wanted[i], options);
      } catch (const Error&) {
        continue;  // The run with those sizes will report it.
      }
    }
  };
  // They are not OpenMP's threads, for which oneDNN would make its primitives otherwise.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(planners_for(graph->options), wanted.size()))
    helpers.push_back(std::async(make_plans));
  make_plans();
  for (std::future<void>& helper : helpers) helper.get();

  for (std::list<detail::Specialised>& plan : made) plans.splice(plans.end(), plan);
  runtime::return_free_heap();  // Each thread has a heap of its own.
}

}  // namespace graft
