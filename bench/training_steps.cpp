// step/WORKLOAD: one training step. With GRAFT_BENCH_PROFILE=1, each also prints its kernels' times.
// step/WORKLOAD-bf16 and -int8 are the same in those precisions, as with memory/.
// unfused/, one_thread/, tenfold/ (the batch) and odd/ (the sizes) vary it. compile/ builds and plans it.
// memory/ runs it within a budget, so run that alone. arena/ gives its need at other contexts, and
// simulate/ gives its estimated times, without running it.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include "bench/workload.h"
#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::bench {
namespace {

// Of the whole process, so it tells about one workload only if that is run alone.
double peak_rss_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// Google Benchmark calls a benchmark several times to find a count of iterations. Only the first call has a
// true first step: later ones find oneDNN's kernels in its cache.
void time_step(benchmark::State& state, const Workload& workload, const GraphOptions& options,
               std::optional<double>& first_step_ms) {
  const auto start = std::chrono::steady_clock::now();
  TrainingStep step(workload, options);
  double loss = step.run();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  if (!first_step_ms) {
    first_step_ms = elapsed.count();
    if (std::getenv("GRAFT_BENCH_PROFILE") != nullptr) std::fputs(to_string(step.profile()).c_str(), stderr);
  }

  while (state.KeepRunning()) loss = step.run();

  // Such steps skip the update, and would look faster than they are.
  if (!std::isfinite(loss)) state.SkipWithError("the loss is not finite");
  state.counters["first_step_ms"] = *first_step_ms;
  state.counters["peak_rss_mb"] = peak_rss_mb();
  state.counters["loss"] = loss;
}

void time_compile(benchmark::State& state, const Workload& workload) {
  while (state.KeepRunning())
    state.counters["kernels"] = static_cast<double>(TrainingStep(workload).plan().kernels.size());
}

void estimate_step(benchmark::State& state, const Workload& workload) {
  const TrainingStep step(workload);
  while (state.KeepRunning()) {
    const Plan plan = step.simulate(/*threads=*/0);
    state.counters["threads"] = plan.simulation.value().threads;
    state.counters["estimated_ms"] = 1e3 * plan.seconds();
    state.counters["one_thread_ms"] = 1e3 * plan.simulation.value().one_thread_seconds;
    for (const int threads : {16, 64})
      state.counters[text("speedup_", threads)] = step.simulate(threads).simulated_speedup();
  }
}

// The budget counts what earlier benchmarks have left in the process, and may then be refused.
void time_within_budget(benchmark::State& state, const Workload& workload, const GraphOptions& options) {
  std::optional<double> first_step_ms;
  try {
    time_step(state, workload, options, first_step_ms);
  } catch (const Error& error) {
    state.SkipWithError(error.what());
  }
}

void measure_arena(benchmark::State& state, Workload workload) {
  workload.model.context = state.range();
  const TrainingStep step(workload);
  while (state.KeepRunning()) state.counters["arena_mb"] = static_cast<double>(step.plan().arena_bytes) / 1e6;
}

// "smollm", or "smollm-int8"
std::string name_in(Precision precision, const Workload& workload) {
  return precision == Precision::f32 ? workload.name : text(workload.name, '-', to_string(precision));
}

void register_memory(const Workload& workload, int64_t budget) {
  for (const Precision precision : precisions) {
    const GraphOptions options{.memory = budget, .precision = precision};
    benchmark::RegisterBenchmark("memory/" + name_in(precision, workload), time_within_budget, workload,
                                 options)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
  benchmark::RegisterBenchmark("arena/" + workload.name, measure_arena, workload)
      ->RangeMultiplier(2)
      ->Range(1024, 8192)
      ->Iterations(1);
}

void register_step(const std::string& family, const Workload& workload, const GraphOptions& options = {}) {
  const auto run = [=, first_step_ms = std::optional<double>()](benchmark::State& state) mutable {
    time_step(state, workload, options, first_step_ms);
  };
  benchmark::RegisterBenchmark(family + name_in(options.precision, workload), run)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

bool register_steps() {
  for (const std::vector<Workload>& workloads : {standard_workloads(), finetuning_workloads()}) {
    for (const Workload& workload : workloads) {
      for (const Precision precision : precisions) register_step("step/", workload, {.precision = precision});
      if (workload.name == "smollm-long") register_memory(workload, 1'200'000'000);
      register_step("one_thread/", workload, {.threads = 1});
      benchmark::RegisterBenchmark("simulate/" + workload.name, estimate_step, workload);
      benchmark::RegisterBenchmark("compile/" + workload.name, time_compile, workload)
          ->Unit(benchmark::kMillisecond);
    }
  }
  register_memory(llama_1b_workload(), 4'000'000'000);
  for (const Workload& workload : odd_workloads()) register_step("odd/", workload);
  for (const Workload& workload : standard_workloads()) {
    register_step("unfused/", workload, {.backend = Backend::unfused});
    register_step("tenfold/", {workload.name, 10 * workload.batch, workload.model});
  }
  return true;
}

[[maybe_unused]] const bool has_steps = register_steps();

}  // namespace
}  // namespace graft::bench
