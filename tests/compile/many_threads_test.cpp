// Plans for more threads than the machine may have. They really run, and must equal the interpreter.
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/cpu/matmul/matmul_tasks.h"
#include "framework/tensor/grad.h"
#include "models/families/model.h"
#include "ops/ops.h"
#include "optim/sgd.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

int64_t stages_with_tasks(const std::vector<StageInfo>& stages) {
  return std::ranges::count(stages, "tasks", &StageInfo::implementation);
}

Outcome outcome_of(const Graph& g, const Tensor& result) {
  Outcome outcome{g.compile(result)};
  outcome.routine.run();
  outcome.results = {outcome.routine.read(result)};
  return outcome;
}

TEST(ManyThreads, AnyRangesOfAMatmulsTasksCoverItsResultOnce) {
  for (const uint64_t seed : seeds(100)) {
    Dice dice(seed);
    const cpu::MatmulSizes sizes{
        .matrices = dice.between(1, 4), .rows = dice.between(1, 40), .columns = dice.between(1, 200)};
    const cpu::MatmulTasks tasks(sizes, static_cast<int>(dice.between(1, 64)));
    std::vector<int> writes(static_cast<size_t>(sizes.matrices * sizes.rows * sizes.columns));
    const auto write = [&](const cpu::MatmulBlock& block) {
      for (int64_t i = 0; i < block.matrices.count * block.rows.count; ++i) {
        const int64_t matrix = block.matrices.begin + i / block.rows.count;
        const int64_t row = matrix * sizes.rows + block.rows.begin + i % block.rows.count;
        for (int64_t j = 0; j < block.columns.count; ++j)
          ++writes.at(static_cast<size_t>(row * sizes.columns + block.columns.begin + j));
      }
    };
    for (int64_t first = 0; first < tasks.count();) {
      runtime::Slice range{.begin = first, .count = dice.between(1, tasks.count() - first)};
      first += range.count;
      while (range.count > 0) write(tasks.take_block(range));
    }
    ASSERT_EQ(std::ranges::count(writes, 1), std::ssize(writes)) << "seed " << seed;
  }
}

TEST(ManyThreads, BatchedMatmulsOfAnyLayoutRunAsTasks) {
  int64_t with_tasks = 0;
  for (const uint64_t seed : seeds(3)) {
    const auto routines = expect_all_plans_equal_interpreter(seed, [](const Graph& g, Dice& dice) {
      const int64_t batch = dice.between(1, 2);
      const int64_t rows = dice.between(2, 25);
      const int64_t columns = dice.between(90, 200);
      const int64_t depth = 2'500'000 / (batch * 3 * rows * columns);
      const Tensor a = random_param(g, plain_shape({batch, rows, 3, depth}));
      if (dice.one_in(2))
        return outcome_of(g, einsum("bihk,hkj->bhij", a, random_param(g, plain_shape({3, depth, columns}))));
      const Tensor b = random_param(g, plain_shape({batch, 3, columns, depth}));
      return outcome_of(g, einsum("bihk,bhjk->bihj", a, b));
    });
    for (const Routine& routine : routines) with_tasks += stages_with_tasks(routine.plan().stages());
  }
  EXPECT_GE(with_tasks, 6);
}

TEST(ManyThreads, ALongPrimeDepthWithASmallResultIsCutIntoParts) {
  const auto routines = expect_all_plans_equal_interpreter(0, [](const Graph& g, Dice& /*dice*/) {
    const Tensor x = random_param(g, plain_shape({60'013, 3}));
    return outcome_of(g, einsum("ki,kj->ij", x, random_param(g, plain_shape({60'013, 13}))));
  });
  for (const Routine& routine : routines) {
    EXPECT_THAT(routine.code("depths"), testing::HasSubstr(".parts"));
    EXPECT_GT(routine.plan().kernels.front().threads, 1);
  }
}

TEST(ManyThreads, ASmallWeightsGradientGoesWithTheSlicesOfALargeBatch) {
  const auto routines = expect_all_plans_equal_interpreter(0, [](const Graph& g, Dice& /*dice*/) {
    const Tensor x = random_param(g, plain_shape({1300, 5}));
    const Tensor w = random_param(g, plain_shape({12, 5}));
    return outcome_of(g, grad(mean(tanh(linear(x, w))), w));
  });
  EXPECT_THAT(routines.front().code("depths"), testing::HasSubstr("for i < 10, j < 12, k < 5, l < 130"));
}

TEST(ManyThreads, ALoopWithABatchOfTwoIsCutAlongItsPositions) {
  const auto routines = expect_all_plans_equal_interpreter(0, [](const Graph& g, Dice& /*dice*/) {
    const Tensor tokens = random_param(g, plain_shape({2, 211, 512}));
    return outcome_of(g, tanh(tokens + random_param(g, plain_shape({211, 512}))));
  });
  EXPECT_THAT(routines.back().code("normalise"), testing::HasSubstr("for i < 108032, j < 2"));
}

TEST(ManyThreads, AMatrixTimesAVectorHasThinSlicesOnlyForThem) {
  AnyMachine layer([](const Graph& g) {
    const Tensor w = g.state("w", plain_shape({256, 784}));
    const Tensor x = g.state("x", plain_shape({784}));
    const Tensor y = g.state("y", plain_shape({256}));
    const Tensor product = einsum("ij,j->i", w, x);
    return g.code("layer", [&] { y.value() = product; });
  });
  const auto slice_rows = [&](int threads) {
    return layer.schedule(machine_with(threads)).kernels.begin()->second.sections.at(0).slice_rows;
  };
  EXPECT_EQ(slice_rows(2), 64);
  EXPECT_LT(slice_rows(16), 64);
}

// Random features or tokens.
Tensor batch_for(const Graph& g, const ModelSettings& settings, int64_t batch, Dice& dice) {
  if (!settings.input.empty()) {
    const Shape shape{.batch = {batch}, .output = {settings.input.begin(), settings.input.end()}};
    return g.constant(shape, dice.numbers(batch * ir::product(settings.input)));
  }
  std::vector<int32_t> tokens(static_cast<size_t>(batch * settings.context));
  for (int32_t& token : tokens) token = static_cast<int32_t>(dice.below(settings.outputs));
  return g.constant({.batch = {batch, settings.context}}, tokens);
}

// One step of training. Its results are the gradients, scaled so that even the small ones must agree.
Case training_step(const ModelSettings& settings, int64_t batch) {
  return [=](const Graph& g, Dice& dice) {
    const std::unique_ptr<Model> model = make_model(g.scope(), settings);
    const Tensor loss = mean(square((*model)(batch_for(g, settings, batch, dice), Mode::train) - 1));
    const Sgd optimizer(loss, {.lr = 0.1, .clip = 1});
    Outcome outcome{g.compile(grad_update(loss), optimizer.update())};
    // Adapters start at 0, which would leave half of their gradients 0 too.
    for (const Tensor& each : parameters_of(loss)) {
      for (float& value : each.floats()) value += dice.number() / 32;
    }
    outcome.routine.run();

    float largest = 0;
    for (const Tensor& each : parameters_of(loss)) {
      for (const float value : each.grad_floats()) largest = std::max(largest, std::abs(value));
    }
    for (const Tensor& each : parameters_of(loss)) {
      for (float& value : outcome.results.emplace_back(each.read_grad())) value *= 30 / largest;
      outcome.results.push_back(each.read());
    }
    return outcome;
  };
}

// The most calls whose tasks share a kernel, in any of the plans.
int64_t most_calls_with_tasks(const std::vector<Routine>& routines) {
  int64_t most = 0;
  for (const Routine& routine : routines) {
    for (const KernelInfo& kernel : routine.plan().kernels)
      most = std::max(most, stages_with_tasks(kernel.stages));
  }
  return most;
}

TEST(ManyThreads, BertTrainsAsInTheInterpreter) {
  const ModelSettings bert{.kind = "bert",
                           .outputs = 7,
                           .layers = 1,
                           .heads = 3,
                           .width = 48,
                           .context = 7,
                           .dropout = 0.1,
                           .own = {{"vocabulary", 11}, {"mlp_width", 1201}}};
  EXPECT_GE(most_calls_with_tasks(expect_all_plans_equal_interpreter(0, training_step(bert, 3))), 1);
}

TEST(ManyThreads, LlamaWithAdaptersTrainsAsInTheInterpreter) {
  const ModelSettings llama{.kind = "llama",
                            .outputs = 31,
                            .layers = 1,
                            .heads = 6,
                            .width = 48,
                            .context = 23,
                            .lora_rank = 4,
                            .own = {{"kv_heads", 2}, {"mlp_width", 1201}}};
  EXPECT_GE(most_calls_with_tasks(expect_all_plans_equal_interpreter(0, training_step(llama, 1))), 2);
}

TEST(ManyThreads, VitTrainsAsInTheInterpreter) {
  const ModelSettings vit{.kind = "vit",
                          .input = {3, 12, 12},
                          .outputs = 5,
                          .layers = 1,
                          .heads = 3,
                          .width = 48,
                          .own = {{"patch", 4}, {"mlp_width", 1201}}};
  EXPECT_GE(most_calls_with_tasks(expect_all_plans_equal_interpreter(0, training_step(vit, 2))), 1);
}

TEST(ManyThreads, ResnetTrainsAsInTheInterpreter) {
  const ModelSettings resnet{.kind = "resnet",
                             .input = {3, 19, 19},
                             .outputs = 5,
                             .hidden = {8, 8, 16, 16},
                             .width = 8,
                             .own = {{"blocks", "1,1,1,1"}}};
  const std::vector<Routine> routines = expect_all_plans_equal_interpreter(0, training_step(resnet, 5));
  EXPECT_GT(std::ranges::max(routines.back().plan().kernels, {}, &KernelInfo::threads).threads, 1);
}

}  // namespace
}  // namespace graft::test
