#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <set>

#include <gtest/gtest.h>

#include "framework/tensor/graph.h"
#include "tests/support/dice.h"

namespace graft::test {

/// Builds a case in the graph from the dice alone, and gives its routine and the results to compare.
struct Outcome {
  Routine routine;
  std::vector<std::vector<float>> results;
};
using Case = std::function<Outcome(const Graph&, Dice&)>;

inline testing::AssertionResult agree(const std::vector<float>& got, const std::vector<float>& wanted) {
  if (got.size() != wanted.size()) return testing::AssertionFailure() << "the sizes differ";
  float largest = 1;
  for (const float value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i])) ||
        std::abs(got[i] - wanted[i]) <= 1e-4F * largest)
      continue;
    return testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

/// The first seeds, or those that GRAFT_SEEDS=FIRST:COUNT names for a longer search.
inline std::vector<uint64_t> seeds(uint64_t count) {
  uint64_t first = 0;
  if (const char* chosen = std::getenv("GRAFT_SEEDS")) {
    first = std::stoull(chosen);
    count = std::stoull(std::string(chosen).substr(std::string(chosen).find(':') + 1));
  }
  std::vector<uint64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

/// Runs seeded cases compiled and on the interpreter. Gives the kinds of stage that ran, and "threaded" if a
/// kernel used several threads.
inline std::multiset<std::string> expect_compiled_equals_interpreter(uint64_t count, const Case& build) {
  std::multiset<std::string> reached;
  for (const uint64_t seed : seeds(count)) {
    if (testing::Test::HasFailure()) break;
    SCOPED_TRACE(text("seed ", seed));
    const auto run = [&](Backend backend) {
      Dice dice(seed);
      return build(
          Graph(
              {.seed = seed, .threads = 1 + static_cast<int>(seed % 3), .backend = backend, .checked = true}),
          dice);
    };
    try {
      const Outcome wanted = run(Backend::interpreter);
      const Outcome got = run(seed % 5 == 4 ? Backend::unfused : Backend::fused);
      for (size_t i = 0; i < wanted.results.size() && !testing::Test::HasFailure(); ++i) {
        EXPECT_TRUE(agree(got.results[i], wanted.results[i])) << "result " << i << " of\n"
                                                              << got.routine.code() << "\ncompiled to\n"
                                                              << got.routine.code("lift");
      }
      for (const KernelInfo& kernel : got.routine.plan().kernels) {
        if (kernel.threads > 1) reached.insert("threaded");
        for (const StageInfo& stage : kernel.stages) reached.insert(stage.kind);
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
  return reached;
}

/// Runs the loss and its backprop. The results are the loss and all parameters' gradients.
inline Outcome trained_once(const Tensor& loss) {
  Outcome outcome{loss.graph().compile(grad_update(loss))};
  outcome.routine.run();
  outcome.results = {outcome.routine.read(loss)};
  for (const Tensor& each : loss.graph().parameters())
    outcome.results.emplace_back(each.grad_floats().begin(), each.grad_floats().end());
  return outcome;
}

inline constexpr std::array many_threads{2, 3, 7, 16, 64};

/// Runs plans for more threads than the machine may have. Gives the routines, one for each count of threads.
inline std::vector<Routine> expect_all_plans_equal_interpreter(uint64_t seed, const Case& build) {
  const auto run = [&](Backend backend, int threads) {
    Dice dice(seed);
    return build(Graph({.seed = seed, .threads = threads, .backend = backend, .checked = true}), dice);
  };
  const Outcome wanted = run(Backend::interpreter, 1);
  std::vector<Routine> routines;
  for (const int threads : many_threads) {
    Outcome got = run(Backend::fused, threads);
    for (size_t i = 0; i < wanted.results.size(); ++i) {
      EXPECT_TRUE(agree(got.results[i], wanted.results[i]))
          << "seed " << seed << ", " << threads << " threads, result " << i;
    }
    routines.push_back(std::move(got.routine));
  }
  return routines;
}

inline Shape plain_shape(const std::vector<int64_t>& dims) { return {.output = {dims.begin(), dims.end()}}; }

inline Tensor random_param(const Graph& g, const Shape& shape) {
  return g.param(text('p', g.parameters().size()), OpenShape::exactly(shape), init::uniform(-1, 1));
}

}  // namespace graft::test
