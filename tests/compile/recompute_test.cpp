// Recomputation in backprop, and the memory that routines share. RandomGraphs compares more with the
// interpreter.
#include <array>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "framework/ir/printer.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

scheduler::Options saving_all(int threads = 1) {
  return {.machine = machine_with(threads), .verify = true, .bytes_to_save = scheduler::all_it_can};
}

// Residual blocks, with dropout.
Tensor residual_tower(const Tensor& input, int blocks, int64_t width) {
  const Graph g = input.graph();
  Tensor x = input;
  for (int block = 0; block < blocks; ++block) {
    const Tensor up = random_param(g, plain_shape({4 * width, width}));
    const Tensor down = random_param(g, plain_shape({width, 4 * width}));
    const Tensor wide = gelu_tanh(linear(tanh(x), up)).named(text("wide", block));
    x = x + dropout(linear(wide, down), 0.2, Mode::train) / width;
  }
  return mean(square(x));
}

// It is only planned, so its size costs nothing.
Routine tower_step(const Graph& g, int blocks) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {64}});
  return g.compile(grad_update(residual_tower(x, blocks, 64)));
}

int recomputed_matmuls(const Plan& plan) {
  const auto is_one = [](const StageInfo& stage) {
    return stage.kind == "matmul" && stage.writes.at(0).find(".again") != std::string::npos;
  };
  return static_cast<int>(std::ranges::count_if(plan.stages(), is_one));
}

TEST(Recompute, ByDefaultTakesOnlyPointwiseResultsOfLargeSteps) {
  const Routine step = tower_step(Graph({.threads = 2}), 4);
  EXPECT_THAT(step.code("recompute", {{"n", 1024}}), Not(HasSubstr(".again")));
  EXPECT_THAT(step.code("recompute", {{"n", 65536}}), HasSubstr("wide0.again"));
  EXPECT_EQ(recomputed_matmuls(step.plan({{"n", 65536}})), 0);
}

TEST(Recompute, ABudgetTakesMatmulsTooButNoMoreThanItMust) {
  constexpr int64_t rows = 65536;
  const auto prepared = [&](int64_t memory) {
    Routine step = tower_step(Graph({.threads = 2, .memory = memory}), 12);
    step.prepare({{Graph::size("n"), rows}});
    return step;
  };
  const Routine least = prepared(1);
  EXPECT_FALSE(least.memory_use().fits());
  const MemoryUse usual = prepared(0).memory_use();
  EXPECT_LT(least.memory_use().arena, usual.arena / 2);

  const Routine halfway = prepared((least.memory_use().process + usual.process) / 2);
  EXPECT_TRUE(halfway.memory_use().fits());
  EXPECT_GT(recomputed_matmuls(halfway.plan()), 0);
  EXPECT_LT(recomputed_matmuls(halfway.plan()), recomputed_matmuls(least.plan()));
}

TEST(Recompute, DrawsTheSameNumbersOnAnyNumberOfThreads) {
  const auto build = [](const Graph& g) {
    return grad_update(residual_tower(random_param(g, plain_shape({70, 12})), 6, 12));
  };
  const std::vector<std::vector<float>> wanted = AnyMachine(build).gradients(std::nullopt);
  for (const int threads : {1, 2, 3, 7, 16, 64}) {
    AnyMachine tower(build);
    const ir::Program program = tower.program(saving_all(threads));
    EXPECT_THAT(ir::to_string(program.code, program.nodes), HasSubstr("wide1.again"));
    const std::vector<std::vector<float>> got = tower.gradients(saving_all(threads));
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(agree(got[i], wanted[i])) << threads << " threads";
  }
}

TEST(Recompute, KeepsAValueWhoseOperandIsOverwrittenMeanwhile) {
  const auto is_recomputed = [](bool overwrites) {
    AnyMachine code([&](const Graph& g) {
      const Tensor source = g.state("source", plain_shape({1024}));
      const Tensor other = g.state("other", plain_shape({4096}));
      const Tensor result = g.state("result", plain_shape({1024}));
      return g.code("wait", [&] {
        const Tensor waiting = exp(source).named("waiting");
        result.value() = waiting;
        const Tensor large = tanh(other);
        other.value() = large - mean(large);
        if (overwrites) source.value() = mean(other);
        result.value() *= waiting;
      });
    });
    const ir::Program program = code.program(saving_all());
    return ir::to_string(program.code, program.nodes).find("waiting.again") != std::string::npos;
  };
  EXPECT_TRUE(is_recomputed(/*overwrites=*/false));
  EXPECT_FALSE(is_recomputed(/*overwrites=*/true));
}

TEST(MemoryBudget, RefusesARunBeforeItChangesAnything) {
  const Graph g({.memory = 1000});
  const Tensor count = g.state("count");
  Routine routine = g.compile(g.code("count", [&] { count.value() += 1; }));
  EXPECT_REFUSED(routine.run(), "this routine needs `memory = ");
  EXPECT_EQ(count.item(), 0);
  EXPECT_REFUSED(Graph({.memory = -1}), "`memory` cannot be -1");
}

TEST(MemoryBudget, KeepsAPlanThatCannotBeMadeToFit) {
  const Graph g({.memory = 1'000'000'000});
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  Routine routine = g.compile({.round_sizes = false}, exp(x));
  for (int i = 0; i < 3; ++i) routine.prepare({{Graph::size("n"), 1'000'000'000}});
  EXPECT_FALSE(routine.memory_use().fits());
  EXPECT_EQ(routine.planned_sizes().size(), 1);
}

TEST(SharedArena, ServesRoutinesThatRunAtOnce) {
  const Graph g({.threads = 1, .checked = true});
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const std::array results{exp(x) / sum(exp(x)), tanh(x) / sum(tanh(x))};
  std::array routines{g.compile(results[0]), g.compile(results[1])};
  const auto run_often = [&](size_t which) {
    for (int run = 0; run < 200; ++run) {
      const int count = 1024 << (run % 4);
      routines[which].run({{x, std::vector<float>(count, 1)}});
      ASSERT_NEAR(routines[which].floats(results[which]).back() * count, 1, 1e-3);
    }
  };
  const std::jthread other(run_often, 1);
  run_often(0);
}

TEST(SharedArena, LeavesEachRoutineItsResults) {
  const Graph g({.checked = true});
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const Tensor first = exp(x) / sum(exp(x));
  const Tensor second = tanh(x) - mean(tanh(x));
  Routine small = g.compile(first);
  small.run({{x, std::vector<float>(4)}});
  {
    Routine large = g.compile(second);
    large.run({{x, std::vector<float>(100'000, 1)}});
    large.run({{x, small.floats(first)}});
    EXPECT_THAT(small.read(first), testing::Each(0.25));
  }
  small.run({{x, std::vector<float>(4, 0)}});
  small.release_memory();
  EXPECT_THAT(small.read(first), testing::Each(0.25));
}

}  // namespace
}  // namespace graft::test
