// gradients/burgers: a step of a physics-informed network, whose loss holds first and second derivatives.
// gradients/MODEL-samples: the gradient of each sample's loss by every weight.
// With GRAFT_BENCH_PROFILE=1, each also prints its kernels' times.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>

#include <benchmark/benchmark.h>

#include "bench/workload.h"
#include "framework/tensor/grad.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::bench {
namespace {

void time_routine(benchmark::State& state, Routine& routine, const std::vector<Binding>& bindings) {
  routine.run(bindings);
  if (std::getenv("GRAFT_BENCH_PROFILE") != nullptr)
    std::fputs(to_string(routine.profile(bindings)).c_str(), stderr);
  while (state.KeepRunning()) routine.run(bindings);
}

std::vector<float> uniform_numbers(int64_t count, double low, double high, uint64_t key) {
  std::vector<float> numbers(count);
  init::uniform(low, high)(numbers, {}, key);
  return numbers;
}

// The network, the loss and the number of points of examples/burgers.cpp.
void time_burgers(benchmark::State& state) {
  using std::numbers::pi;
  constexpr double viscosity = 0.01 / pi;
  constexpr int64_t points = 4096;
  constexpr size_t layers = 4;
  const Graph graph;
  const Shape column{.batch = {Graph::size("n")}, .output = {1}};
  const Tensor places = graph.input("x", column);
  const Tensor times = graph.input("t", column);
  const Tensor x = with_gradient(places);
  const Tensor t = with_gradient(times);
  Tensor hidden = concat({x, t});
  for (size_t layer = 0; layer < layers; ++layer) hidden = tanh(Linear(graph.scope() / layer, 32)(hidden));
  const Tensor u = t * (1 - x * x) * Linear(graph.scope() / "head", 1)(hidden) - sin(pi * x);

  const std::vector<Tensor> slopes = grad(sum(u), {x, t});
  const Tensor u_xx = grad(sum(slopes[0]), x);
  const Tensor loss = mean(square(slopes[1] + u * slopes[0] - viscosity * u_xx));

  Routine step = graph.compile(grad_update(loss), Adam(loss, {.lr = 1e-3}).update());
  const std::vector<float> all_x = uniform_numbers(points, -1, 1, 1);
  const std::vector<float> all_t = uniform_numbers(points, 0, 1, 2);
  time_routine(state, step, {{places, all_x}, {times, all_t}});
  if (!std::isfinite(step.item(loss))) state.SkipWithError("the loss is not finite");
}

void time_sample_gradients(benchmark::State& state, const Workload& workload) {
  const Graph graph;
  const std::unique_ptr<Model> model = model_of(workload, graph);
  const RandomInput input(*model, workload.batch);
  const Tensor logits = (*model)(input.tensor(), Mode::train);
  const Tensor y = graph.labels("y", {.batch = logits.shape().batch});
  const Tensor losses = cross_entropy(logits, y, {.reduction = Reduction::none});
  Routine routine = graph.compile({.keep = grad_per_sample(losses, graph.parameters())});

  std::vector<int32_t> labels(workload.batch);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int32_t>(i % workload.model.outputs);
  time_routine(state, routine, {input.binding(), {y, labels}});
}

bool register_gradients() {
  benchmark::RegisterBenchmark("gradients/burgers", time_burgers)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
  for (const Workload& workload : standard_workloads()) {
    if (workload.name != "mlp" && workload.name != "cnn") continue;
    benchmark::RegisterBenchmark("gradients/" + workload.name + "-samples", time_sample_gradients, workload)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}

[[maybe_unused]] const bool has_gradients = register_gradients();

}  // namespace
}  // namespace graft::bench
