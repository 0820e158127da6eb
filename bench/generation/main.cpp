// Graft's side of generate.py, which says what is timed and printed.
// Usage: graft_bench_generation MODEL PRECISION THREADS TEXT TOKENS PROMPT_TOKENS
#include <chrono>
#include <functional>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "framework/io/json.h"
#include "models/train/text_generator.h"

namespace graft::bench {
namespace {

Precision precision_named(const std::string& name) {
  for (const Precision precision : precisions) {
    if (to_string(precision) == name) return precision;
  }
  throw Error(text("there is no precision ", name));
}

double milliseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void measure(const TrainedModel& trained, const std::string& words, int64_t tokens, int64_t prompt_tokens) {
  const auto tell = [](std::string_view /*piece*/) {
    return (std::cout << "first token" << std::endl).good();
  };
  TextGenerator(trained).complete(words, {.tokens = 1, .temperature = 0, .on_text = tell});

  Generator generator(trained.model());
  const auto greedy_ms = [&](int64_t given, int64_t added) {
    std::vector<int32_t> prompt(given);
    std::iota(prompt.begin(), prompt.end(), 0);
    return milliseconds_of([&] { generator.generate(prompt, {.tokens = added, .temperature = 0}); });
  };
  greedy_ms(1, 2);
  const JsonObject figures{{"step_ms", greedy_ms(1, tokens) / static_cast<double>(tokens)},
                           {"first_prompt_ms", greedy_ms(prompt_tokens, 1)},
                           {"prompt_ms", greedy_ms(prompt_tokens, 1)}};
  std::cout << json_text(figures) << '\n';
}

}  // namespace
}  // namespace graft::bench

int main(int argc, char** argv) try {
  using namespace graft;
  if (argc != 7)
    throw Error("usage: graft_bench_generation MODEL PRECISION THREADS TEXT TOKENS PROMPT_TOKENS");
  const GraphOptions options{.threads = std::stoi(argv[3]), .precision = bench::precision_named(argv[2])};
  bench::measure(TrainedModel(argv[1], options), argv[4], std::stoll(argv[5]), std::stoll(argv[6]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
