// The plans of published architectures must keep many threads busy. They are simulated, and nothing runs.
#include <gtest/gtest.h>

#include "bench/workload.h"

namespace graft::test {
namespace {

// Layers are alike, so three stand for all. A language model's head shrinks with them, or it would hide them.
bench::Workload with_three_layers(bench::Workload workload) {
  constexpr int64_t layers = 3;
  ModelSettings& model = workload.model;
  if (model.layers <= layers) return workload;
  if (model.is_language_model()) model.outputs = model.outputs * layers / model.layers;
  model.layers = layers;
  return workload;
}

TEST(Speedups, FineTuningScalesTo16And64Threads) {
  for (const bench::Workload& workload : bench::finetuning_workloads()) {
    const bench::TrainingStep step(with_three_layers(workload), {.threads = 1});
    EXPECT_GE(step.simulate(16).simulated_speedup(), 13) << workload.name;
    EXPECT_GE(step.simulate(64).simulated_speedup(), 40) << workload.name;
  }
}

}  // namespace
}  // namespace graft::test
