// language/...: what users write against what is built in, and how the time for a graph grows with its
// length.
#include <benchmark/benchmark.h>

#include "bench/perceptron.h"
#include "examples/lion.h"

namespace graft::bench {
namespace {

void time_step(benchmark::State& state, Layer layer, const OptimizerSpec& optimizer) {
  Routine step = perceptron_step(layer, optimizer);
  step.run();
  while (state.KeepRunning()) step.run();
}

// Builds, compiles, runs and destroys the forward code and backprop of a chain of operators.
void time_chain(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Graph g;
    Tensor t = g.param("w", {.output = {8}});
    for (int64_t i = 0; i < state.range(0); i += 2) t = relu(t + 1);
    g.compile(grad_update(sum(t))).run();
  }
}

bool register_all() {
  const auto add = [](const std::string& name, const auto&... arguments) {
    return benchmark::RegisterBenchmark("language/" + name, arguments...)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  };
  const OptimizerSpec adamw = AdamW::Options{};
  add("built_in", time_step, built_in_layer, adamw);
  add("einsum_layer", time_step, einsum_layer, adamw);
  add("lion", time_step, built_in_layer,
      OptimizerSpec{.name = "lion", .rule = example::lion, .lr = 1e-4, .weight_decay = 0.01});
  add("chain", time_chain)->Arg(10'000)->Arg(100'000);
  return true;
}

[[maybe_unused]] const bool has_language = register_all();

}  // namespace
}  // namespace graft::bench
