// kernel/NAME: the forward code of one operator, with its rate of operations or of memory traffic.
#include <benchmark/benchmark.h>

#include "ops/ops.h"

namespace graft::bench {
namespace {

using Maker = std::function<Tensor(const Sizes&)>;

void time_kernel(benchmark::State& state, const std::function<Tensor(const Maker&)>& build) {
  const Graph graph;
  const Maker operand = [&](const Sizes& sizes) {
    return graph.state(text("operand", graph.stored().size()), {.output = {sizes.begin(), sizes.end()}},
                       {.init = init::normal(1)});
  };
  const Tensor result = build(operand);
  Routine routine = graph.compile(result);
  routine.run();
  while (state.KeepRunning()) routine.run();

  double flops = 0;
  for (const StageInfo& stage : routine.plan().stages()) flops += stage.flops;
  size_t bytes = routine.floats(result).size_bytes();
  for (const Tensor& stored : graph.stored()) bytes += stored.bytes().size();
  state.counters[flops > 0 ? "flops" : "bytes"] = {flops > 0 ? flops : static_cast<double>(bytes),
                                                   benchmark::Counter::kIsIterationInvariantRate};
}

bool register_kernels() {
  const std::vector<std::pair<std::string, std::function<Tensor(const Maker&)>>> kernels{
      {"matmul", [](const Maker& of) { return linear(of({1024, 384}), of({1536, 384})); }},
      {"convolution",
       [](const Maker& of) { return conv2d(of({64, 32, 16, 16}), of({32, 32, 3, 3}), {}, {.padding = 1}); }},
      {"add", [](const Maker& of) { return of({1024, 384}) + of({1024, 384}); }},
      {"gelu", [](const Maker& of) { return gelu_tanh(of({1024, 384})); }},
      {"softmax", [](const Maker& of) { return softmax(of({1024, 384})); }},
      {"layer_norm", [](const Maker& of) { return layer_norm(of({1024, 384}), of({384}), of({384})); }},
      {"column_sum", [](const Maker& of) { return sum(of({1024, 384}), {.axes = {0}}); }}};
  for (const auto& [name, build] : kernels) {
    benchmark::RegisterBenchmark("kernel/" + name, time_kernel, build)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}

[[maybe_unused]] const bool has_kernels = register_kernels();

}  // namespace
}  // namespace graft::bench
