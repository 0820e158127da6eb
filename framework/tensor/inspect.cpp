#include <algorithm>

#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"
#include "framework/runtime/threads.h"
#include "framework/schedule/simulate.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

using detail::Specialised;

// Sets one time of the first run to its median over all runs. `field` picks that time.
template <class Pick>
void take_median(std::vector<std::vector<KernelInfo>>& runs, const Pick& field) {
  std::vector<double> seconds(runs.size());
  std::ranges::transform(runs, seconds.begin(), field);
  std::ranges::sort(seconds);
  field(runs.front()) = seconds[seconds.size() / 2];
}

}  // namespace

std::vector<std::string> Routine::pass_names() {
  std::vector<std::string> names{"gather"};
  for (const scheduler::Pass& pass : scheduler::passes()) names.emplace_back(pass.name);
  return names;
}

std::vector<SizeValues> Routine::planned_sizes() const {
  std::vector<SizeValues> all;
  for (const Specialised& plan : state().plans) all.push_back(plan.sizes());
  return all;
}

Plan Routine::plan(const SizeValues& sizes) const {
  if (state().backend == Backend::interpreter) throw Error("an interpreted routine has no plan");
  return state().make_plan(state().sizes_or_last(sizes)).front().plan();
}

Plan Routine::simulate(int threads, const SizeValues& sizes) const {
  if (state().backend == Backend::interpreter) throw Error("an interpreted routine has no plan");
  scheduler::Options options = state().compile_options(state().sizes_or_last(sizes));
  if (threads != 0) {
    options.machine.threads = runtime::thread_count(threads);
    options.machine.library_threads = threads;
  }
  return scheduler::simulate(state().program_for(state().sizes_or_last(sizes)), options);
}

std::string Routine::code(const std::string& pass, const SizeValues& sizes) const {
  if (std::ranges::count(pass_names(), pass) == 0)
    throw Error(text("there is no pass '", pass, "': choose from ", join(pass_names(), ", ")));
  const SizeValues all = state().sizes_or_last(sizes);
  const bool is_gathered = pass == "gather";
  ir::Program program =
      is_gathered ? lower(*state().graph, *state().gathered, all).program : state().program_for(all);
  if (!is_gathered) scheduler::run_passes(program, state().compile_options(all), pass);
  return ir::to_string(program.code, program.nodes);
}

std::string Routine::dot(const SizeValues& sizes) const {
  const SizeValues all = state().sizes_or_last(sizes);
  ir::Program program = state().program_for(all);
  scheduler::run_passes(program, state().compile_options(all));
  return ir::to_dot(program);
}

Plan Routine::profile(Bindings bindings, int runs) const {
  if (runs < 1) throw Error(text("a profile needs at least one run, not ", runs));
  std::list<Specialised> made = state().make_plan(infer_sizes(*state().graph, bindings));
  Specialised& specialised = made.front();
  require_inputs(*state().graph, specialised.lowered(), bindings);
  specialised.use_copies();
  const runtime::Buffer arena(specialised.arena_bytes(), "a profile's arena");
  const runtime::Buffer results(specialised.result_bytes(), "a profile's results");
  const detail::RunMemory memory{.arena = arena, .results = results};
  Plan plan = specialised.plan();
  const runtime::Observer warm_up;
  try {
    specialised.watch(memory, bindings, warm_up);
  } catch (const Error&) {
    state().throw_exact_error(specialised, bindings);
    throw;
  }
  std::vector<std::vector<KernelInfo>> times(static_cast<size_t>(runs), plan.kernels);
  for (std::vector<KernelInfo>& kernels : times) {
    const runtime::Observer observer{.profile = &kernels};
    specialised.watch(memory, bindings, observer);
  }
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    take_median(times, [&](std::vector<KernelInfo>& run) -> double& { return run[k].seconds; });
    for (size_t s = 0; s < plan.kernels[k].stages.size(); ++s) {
      take_median(times, [&](std::vector<KernelInfo>& run) -> double& { return run[k].stages[s].seconds; });
    }
  }
  plan.kernels = std::move(times.front());
  return plan;
}

}  // namespace graft
