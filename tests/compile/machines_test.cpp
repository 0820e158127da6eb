// Plans for machines other than this one.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using scheduler::Machine;
using Dims = std::vector<int64_t>;

constexpr int64_t kilobytes = 1024;
constexpr cpu::Caches tuned_caches{.l1_bytes = 32 * kilobytes, .l2_bytes = 256 * kilobytes};
constexpr cpu::Caches large_caches{.l1_bytes = 128 * kilobytes, .l2_bytes = 16384 * kilobytes};
constexpr cpu::Caches small_caches{.l1_bytes = 4 * kilobytes, .l2_bytes = 8 * kilobytes};

Tensor weights(const Graph& g, const Dims& dims) { return random_param(g, plain_shape(dims)); }

// A convolution, matmuls, a softmax, and sums over the batch, in sizes that no thread count divides.
Code small_net(const Graph& g) {
  const Tensor images = weights(g, {37, 3, 10, 10});
  const Tensor filter = weights(g, {8, 3, 3, 3});
  const Tensor first = weights(g, {24, 8 * 8 * 8});
  const Tensor bias = weights(g, {24});
  const Tensor second = weights(g, {300, 24});
  const Tensor features = flatten(tanh(conv2d(images, filter, {})), 1, -1);
  const Tensor hidden = tanh(linear(features, first, {}) * 0.05 + bias);
  return grad_update(sum(square(softmax(linear(hidden, second, {})))));
}

// Its one matmul has 4 rows and 1,536 columns.
Code thin_layer(const Graph& g) {
  const Tensor x = weights(g, {4, 400});
  const Tensor w = weights(g, {1536, 400});
  return grad_update(mean(square(linear(x, w, {}))));
}

// A prime number of columns makes no equal panels.
Code prime_layer(const Graph& g) {
  const Tensor x = weights(g, {4, 500});
  const Tensor w = weights(g, {1009, 500});
  return grad_update(mean(square(linear(x, w, {}))));
}

Code pointwise_chain(const Graph& g) {
  const Tensor x = weights(g, {4096, 64});
  const Tensor shift = weights(g, {64});
  const Tensor y = g.state("y", plain_shape({4096, 64}));
  return g.code("chain", [&] { y.value() = tanh(exp(x) + shift); });
}

int most_threads(const Plan& plan) {
  return std::ranges::max(plan.kernels, {}, &KernelInfo::threads).threads;
}

TEST(Machines, EveryPlanEqualsTheInterpreter) {
  const std::vector<Machine> machines{
      machine_with(1),
      machine_with(3),
      machine_with(16),
      machine_with(1, small_caches),
      machine_with(3, small_caches),
      machine_with(16, small_caches),
      machine_with(2, {.l1_bytes = 1, .l2_bytes = 1}),
      {.threads = 3, .library_threads = 1},
      {.threads = 3, .library_threads = 3, .runs_generated_code = false},
  };
  for (const auto build : {small_net, thin_layer, prime_layer}) {
    AnyMachine code(build);
    const auto wanted = code.gradients(std::nullopt);
    for (size_t m = 0; m < machines.size(); ++m) {
      const auto got = code.gradients(AnyMachine::options(machines[m]));
      for (size_t p = 0; p < wanted.size(); ++p)
        EXPECT_TRUE(agree(got[p], wanted[p])) << "machine " << m << ", parameter " << p;
    }
  }
}

TEST(Machines, LargeWorkTakesAllThreads) {
  AnyMachine code(pointwise_chain);
  for (const int threads : {1, 3, 16}) EXPECT_EQ(most_threads(code.plan(machine_with(threads))), threads);
}

TEST(Machines, SlicesShrinkWithTheCache) {
  AnyMachine code(pointwise_chain);
  const auto slice_rows = [&](cpu::Caches caches) {
    return code.schedule(machine_with(1, caches)).kernels.begin()->second.sections.at(0).slice_rows;
  };
  EXPECT_EQ(slice_rows(tuned_caches), 64);
  EXPECT_EQ(slice_rows(small_caches), 8);
}

// All of the sum must be known before it is used, so one section for both would have to hold all of exp(x).
TEST(Machines, ASmallCacheFusesLess) {
  AnyMachine code([](const Graph& g) {
    const Tensor powers = exp(weights(g, {256, 64}));
    const Tensor shares = g.state("shares", plain_shape({256, 64}));
    return g.code("normalise", [&] { shares.value() = powers / sum(powers); });
  });
  EXPECT_EQ(code.plan(machine_with(1, tuned_caches)).kernels.size(), 1);
  EXPECT_EQ(code.plan(machine_with(1, small_caches)).kernels.size(), 2);
}

TEST(Machines, UnknownAndLargerCachesGiveTheTunedPlanAndBits) {
  AnyMachine code(small_net);
  const Machine tuned = machine_with(3, tuned_caches);
  for (const cpu::Caches caches : {cpu::Caches{}, large_caches}) {
    const Machine other = machine_with(3, caches);
    EXPECT_EQ(to_string(code.plan(other)), to_string(code.plan(tuned)));
    EXPECT_EQ(code.gradients(AnyMachine::options(other)), code.gradients(AnyMachine::options(tuned)));
  }
}

TEST(Machines, AThinMatmulIsSharedAmongAllThreads) {
  for (const auto build : {thin_layer, prime_layer}) {
    AnyMachine code(build);
    for (const int threads : {1, 3}) {
      const KernelInfo first = code.plan(machine_with(threads)).kernels.at(0);
      EXPECT_EQ(first.threads, threads);
      EXPECT_EQ(first.stages.at(0).implementation, threads > 1 ? "tasks" : "");
    }
  }
}

TEST(Machines, ALibraryCallGetsOnlyTheThreadsThatItIsSureOf) {
  AnyMachine code([](const Graph& g) {
    const Tensor image = weights(g, {1, 32, 32, 32});
    const Tensor filter = weights(g, {32, 16, 3, 3});
    return grad_update(sum(conv2d(image, filter, {}, {.groups = 2})));  // Groups are left to oneDNN.
  });
  for (const int sure_of : {1, 2, 3}) {
    int most = 0;
    for (const auto& [name, kernel] : code.schedule({.threads = 3, .library_threads = sure_of}).kernels)
      most = std::max(most, kernel.library_threads);
    EXPECT_EQ(most, sure_of);
  }
}

TEST(Machines, WithoutGeneratedCodeLoopsRunOnTiles) {
  for (const StageInfo& stage : AnyMachine(small_net).plan({.runs_generated_code = false}).stages()) {
    if (stage.kind != "fused" && stage.kind != "attention") continue;
    EXPECT_TRUE(stage.implementation == "tiles" || stage.implementation == "transpose")
        << stage.implementation;
  }
}

TEST(Machines, WithoutGeneratedCodeOnlyGraftsOwnConvolutionsAreLeft) {
  AnyMachine code([](const Graph& g) {
    const Tensor plain = conv2d(weights(g, {2, 4, 6, 6}), weights(g, {4, 4, 3, 3}));
    const Tensor in_groups = conv2d(plain, weights(g, {4, 2, 3, 3}), {}, {.groups = 2});
    return grad_update(sum(square(in_groups)));
  });
  const auto methods = [&](const scheduler::Machine& machine) {
    std::vector<std::string> names;
    for (const StageInfo& stage : code.plan(machine).stages()) {
      if (stage.kind.starts_with("convolution")) names.push_back(stage.implementation);
    }
    return names;
  };
  const scheduler::Machine restricted{.runs_generated_code = false};
  EXPECT_EQ(methods(machine_with(1)).size(), 6);
  EXPECT_THAT(methods(restricted), testing::ElementsAre("direct", "direct", "direct"));

  const auto wanted = code.gradients(std::nullopt);
  const auto got = code.gradients(AnyMachine::options(restricted));
  for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(agree(got[i], wanted[i]));
}

TEST(Machines, ReplicasDoNotGoByTheirHostsCaches) {
  EXPECT_EQ(scheduler::this_machine(2, 1).caches.l2_bytes, cpu::caches().l2_bytes);
  EXPECT_EQ(scheduler::this_machine(2, 4).caches.l1_bytes, 0);
  EXPECT_EQ(scheduler::this_machine(2, 4).caches.l2_bytes, 0);
}

}  // namespace
}  // namespace graft::test
