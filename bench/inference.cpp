// infer/WORKLOAD: one sample through the model, from the caller's memory into the caller's memory.
#include <cmath>

#include <benchmark/benchmark.h>

#include "bench/workload.h"

namespace graft::bench {
namespace {

void time_inference(benchmark::State& state, const Workload& workload) {
  const Graph graph;
  const std::unique_ptr<Model> model = make_model(graph.scope(), workload.model);
  const RandomInput input(*model, 1);
  const Tensor logits = (*model)(input.tensor(), Mode::eval);
  Routine routine = graph.compile(logits);
  std::vector<float> result(logits.shape().elements().evaluate({{"n", 1}}));
  const std::vector<Binding> bindings = {input.binding(), output_to(logits, result)};
  routine.run(bindings);

  while (state.KeepRunning()) routine.run(bindings);

  if (!std::isfinite(result.back())) state.SkipWithError("the result is not finite");
}

bool register_inference() {
  for (const Workload& workload : standard_workloads()) {
    benchmark::RegisterBenchmark("infer/" + workload.name, time_inference, workload)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}

[[maybe_unused]] const bool has_inference = register_inference();

}  // namespace
}  // namespace graft::bench
