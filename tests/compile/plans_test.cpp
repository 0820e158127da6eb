#include <gmock/gmock.h>

#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class Plans : public testing::Test {
 protected:
  Tensor param(const std::vector<int64_t>& dims) { return random_param(g, plain_shape(dims)); }

  static std::vector<std::string> kinds(const Plan& plan) {
    std::vector<std::string> all;
    for (const StageInfo& stage : plan.stages()) all.push_back(stage.kind);
    return all;
  }

  Graph g{{.threads = 2, .checked = true}};
};

TEST_F(Plans, APointwiseChainIsOneLoopThatStoresOnlyItsRoot) {
  const Tensor x = param({300, 200});
  const Tensor root = (tanh(exp(x).named("inner") * x) + param({200})).named("root");
  const Plan plan = g.compile(root).plan();
  ASSERT_THAT(kinds(plan), ElementsAre("fused"));
  EXPECT_THAT(plan.kernels[0].stores, ElementsAre("root"));
  EXPECT_EQ(plan.kernels[0].threads, 2);
  EXPECT_EQ(g.compile({.backend = Backend::unfused}, root).plan().kernels.size(), 4);
}

TEST_F(Plans, TwoReductionsOfTheSameElementsShareTheirLoop) {
  const Tensor x = param({4000, 16});
  EXPECT_THAT(kinds(g.compile(sum(x, {.axes = {0}}), max(x, {.axes = {0}})).plan()), ElementsAre("fused"));
}

TEST_F(Plans, SmallWorkForksNoThreads) {
  EXPECT_EQ(g.compile(exp(param({30, 20}))).plan().kernels[0].threads, 1);
}

TEST_F(Plans, ASecondConsumerMovesATensorOutOfItsConsumersKernel) {
  const Tensor x = linear(param({300, 64}), param({200, 64})).named("x");
  const Tensor h = exp(x).named("h");
  // All of this sum must be known before it is used, which ends a kernel.
  const Tensor centre = sum(x, {.axes = {0}});
  const auto first_kernel_stores = [](const Routine& routine) {
    const Plan plan = routine.plan();
    EXPECT_EQ(plan.kernels.size(), 2);
    return plan.kernels[0].stores;
  };

  const Tensor first = h * centre;
  EXPECT_FALSE(is_fwd_root(h));
  EXPECT_THAT(first_kernel_stores(g.compile(first)), ElementsAre("x", "sum(x)"))
      << "its one consumer embeds h";
  EXPECT_FALSE(g.compile(first).plan().stores("h"));

  const Tensor second = h - centre;
  EXPECT_THAT(first_kernel_stores(g.compile(first, second)), UnorderedElementsAre("h", "sum(x)"))
      << "shared, h has its own place";
  EXPECT_FALSE(g.compile(second).plan().stores("h")) << "each routine counts only its own consumers";
}

TEST_F(Plans, AnEmbeddedValueReachesMemoryOnlyIfALaterKernelsBackpropNeedsIt) {
  const Tensor h = exp(param({300, 200})).named("h");
  const Tensor loss = square(sum(h));
  EXPECT_FALSE(g.compile(loss).plan().stores("h"));
  EXPECT_TRUE(g.compile(grad_update(loss)).plan().stores("h"));
}

TEST_F(Plans, SoftmaxAndItsNeighboursShareOneKernel) {
  const Plan plan =
      g.compile((softmax(linear(param({256, 64}), param({100, 64}), param({100}))) * 2).named("root")).plan();
  ASSERT_EQ(plan.kernels.size(), 1);
  EXPECT_THAT(plan.kernels[0].stores, ElementsAre("root"));
}

TEST_F(Plans, EqualExpressionsAreComputedOnce) {
  const Tensor x = param({64, 64});
  EXPECT_THAT(kinds(g.compile(linear(x, x) + linear(x, x)).plan()), ElementsAre("matmul", "fused"));
}

TEST_F(Plans, ViewsOfAMatmulsOperandsCostNothing) {
  const Tensor halves = unflatten(slice(param({32, 96}), 1, {32, 96}), 1, {2, 32});
  const Tensor product = einsum("hik,jk->hij", swap_axes(halves, 0, 1), param({48, 32}));
  EXPECT_THAT(kinds(g.compile(product).plan()), ElementsAre("matmul"));
}

TEST_F(Plans, ImagesBetweenConvolutionsAreChannelsLast) {
  const Tensor inner =
      relu(conv2d(param({2, 3, 8, 8}), param({16, 3, 3, 3}), {}, {.padding = 1})).named("inner");
  const Routine routine = g.compile(conv2d(inner, param({4, 16, 3, 3})));
  // One run over memory for both sides of the ReLU: they lie alike.
  EXPECT_THAT(routine.code("normalise"), HasSubstr("inner[i] = relu(conv2d(p"));
}

TEST_F(Plans, PaddingDoesNotSendAPoolToTheTileInterpreter) {
  const auto stages_on_tiles = [&](int64_t padding) {
    const Tensor features = conv2d(param({2, 3, 9, 9}), param({32, 3, 1, 1}));
    const Tensor pooled = max_pool2d(features, {.window = 3, .stride = 2, .padding = padding});
    const Tensor loss = sum(conv2d(pooled, param({4, 32, 3, 3})));
    return std::ranges::count(g.compile(grad_update(loss)).plan().stages(), "tiles",
                              &StageInfo::implementation);
  };
  EXPECT_EQ(stages_on_tiles(1), stages_on_tiles(0));
}

TEST_F(Plans, AScansWeightGradientIsOneMatmulAfterItsLoop) {
  const Tensor weight = param({32, 32});
  const auto body = [&](const ScanStep& step) {
    return ScanResult{{tanh(linear(step.carries[0], weight) + step.slices[0])}};
  };
  const Tensor loss = sum(scan({param({8, 32})}, {param({10, 8, 32})}, body).carries[0]);
  const Plan profile = g.compile(grad_update(loss)).profile({}, 1);
  const auto kernel = std::ranges::find_if(profile.kernels, [&](const KernelInfo& each) {
    return std::ranges::count(each.stores, weight.name() + ".grad") > 0;
  });
  ASSERT_NE(kernel, profile.kernels.end());
  EXPECT_EQ(kernel->calls, 1);
}

TEST_F(Plans, ASmallTableIsMultipliedBeforeItIsLookedUp) {
  const auto flops = [&](int64_t lookups) {
    const Tensor ids = g.constant(plain_shape({lookups}), std::vector<int32_t>(static_cast<size_t>(lookups)));
    double total = 0;
    for (const StageInfo& stage :
         g.compile(grad_update(sum(tanh(linear(embedding(param({10, 16}), ids), param({32, 16}))))))
             .plan()
             .stages())
      total += stage.flops;
    return total;
  };
  EXPECT_EQ(flops(1000), 3 * 2 * 10 * 16 * 32);
  EXPECT_EQ(flops(5), 3 * 2 * 5 * 16 * 32);
}

TEST_F(Plans, DeadTemporariesGiveTheirMemoryToLaterOnes) {
  Tensor x = param({512, 512});
  // Each step needs all of the one before.
  for (int i = 0; i < 20; ++i) x = tanh(x - mean(x));
  EXPECT_LT(g.compile(sum(x)).plan().arena_bytes, 3 * 512 * 512 * 4);
}

TEST(WeightGradients, LongOnesWithRowsFarApartEqualTheInterpreter) {
  expect_compiled_equals_interpreter(2, [](const Graph& g, Dice& /*dice*/) {
    const Tensor rows = slice(random_param(g, plain_shape({300, 1024})), 1, {8, 48});
    const Tensor product = einsum("ki,kj->ij", rows, random_param(g, plain_shape({300, 130})));
    Outcome outcome{g.compile(product)};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(product)};
    return outcome;
  });
}

TEST_F(Plans, ALaterResetOfASumCountsWhateverRunsBesideIt) {
  const Tensor w = param({});
  const auto weighted = [&](double value) { return sum(g.constant({value, value, value, value}) * w); };
  const Code first = grad_update(weighted(1));
  g.compile(first, grad_update(weighted(10) + weighted(100))).run();
  EXPECT_THAT(w.read_grad(), ElementsAre(440));
}

TEST_F(Plans, AGatherWithinEachRowIsNoTableProduct) {
  const Place table = g.state("table", plain_shape({8, 2}), {.init = init::constant(1.5)}).value();
  const Place ids = g.constant(plain_shape({8}), std::vector<int32_t>(8, 1)).value();
  const Tensor total = g.state("total");
  const Index i = iterate(8);
  g.compile(g.code("sum", [&] {
     const Place picked = g.local("picked", plain_shape({8})).value()(i) = table(i, lookup(ids(i)));
     total.value().reset() += picked * g.scalar("weight", 2);
   })).run();
  EXPECT_EQ(total.item(), 24);
}

TEST_F(Plans, ATableEntryThatIsNeverLookedUpLeavesNoTrace) {
  const Tensor table = g.constant({{1, 2}, {-INFINITY, NAN}});
  const Tensor ids = g.constant(plain_shape({8}), std::vector<int32_t>(8, 0));
  const Tensor weight = param({2, 2});
  g.compile(grad_update(sum(linear(embedding(table, ids), weight) *
                            g.state("ones", plain_shape({8, 2}), {.init = init::constant(1)}))))
      .run();
  EXPECT_THAT(weight.read_grad(), ElementsAre(8, 16, 8, 16));
}

}  // namespace
}  // namespace graft::test
