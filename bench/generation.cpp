// generate/smollm-PRECISION: 128 greedy tokens after a prompt of one. prompt/smollm-PRECISION: a prompt of
// 512 tokens, up to the logits of the next. batch/smollm-PRECISION: 128 tokens for each of 16 prompts at
// once. The weights are random. They are stored as bf16 in the narrow precisions, as SmolLM2's own are.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include "bench/workload.h"
#include "models/families/generator.h"

namespace graft::bench {
namespace {

constexpr int64_t new_tokens = 128;
constexpr int64_t prompt_tokens = 512;
constexpr int64_t batch_sequences = 16;

// Each gives the number of tokens that count.
using Job = std::function<int64_t(Generator&)>;

int64_t write_one(Generator& generator) {
  return std::ssize(generator.generate(std::vector<int32_t>{1}, {.tokens = new_tokens, .temperature = 0}));
}

int64_t read_prompt(Generator& generator) {
  std::vector<int32_t> prompt;
  for (int32_t token = 0; token < prompt_tokens; ++token) prompt.push_back(token);
  generator.reset();
  generator.feed(prompt);
  return prompt_tokens;
}

int64_t write_batch(Generator& generator) {
  std::vector<std::vector<int32_t>> prompts;
  for (int32_t token = 0; token < batch_sequences; ++token) prompts.push_back({token});
  generator.generate_all(prompts, {.tokens = new_tokens, .temperature = 0, .batch = batch_sequences});
  return batch_sequences * new_tokens;
}

ModelSettings smollm_settings() {
  const std::vector<Workload> all = finetuning_workloads();
  return std::ranges::find(all, "smollm-long", &Workload::name)->model.without_adapters();
}

void time_tokens(benchmark::State& state, Precision precision, const Job& job) {
  const Graph graph({.precision = precision});
  const std::unique_ptr<Model> model = make_model(graph.scope(), smollm_settings());
  for (const Tensor& parameter : graph.parameters()) {
    parameter.freeze();
    if (precision != Precision::f32 && parameter.rank() == 2) parameter.store_as(ElementType::bf16);
  }
  Generator generator(*model);
  job(generator);  // It makes the plans.

  int64_t tokens = 0;
  while (state.KeepRunning()) tokens += job(generator);
  state.counters["tokens_per_second"] = {static_cast<double>(tokens), benchmark::Counter::kIsRate};
}

bool register_generation() {
  const std::vector<std::pair<std::string, Job>> jobs{
      {"generate", write_one}, {"prompt", read_prompt}, {"batch", write_batch}};
  for (const auto& [name, job] : jobs) {
    for (const Precision precision : precisions) {
      benchmark::RegisterBenchmark(text(name, "/smollm-", to_string(precision)), time_tokens, precision, job)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}

[[maybe_unused]] const bool has_generation = register_generation();

}  // namespace
}  // namespace graft::bench
