// Operators whose results depend on more than their operands: random streams, running statistics, offsets,
// loops.

#include <algorithm>

#include "framework/tensor/check_gradients.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/support/files.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

using Floats = std::vector<float>;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

constexpr int draws = 40000;

Graph checked_graph() { return Graph({.seed = 1, .checked = true}); }
double item(const Tensor& t) { return evaluate(t).at(0); }

// The tolerances are about four standard errors.
TEST(Sampling, UniformAndNormalHaveTheirMoments) {
  const Graph g = checked_graph();
  const Tensor uniform = sample_uniform(g, {.output = {draws}}, {.low = -1, .high = 5});
  EXPECT_NEAR(item(mean(uniform)), 2, 0.035);
  EXPECT_NEAR(item(variance(uniform)), 3, 0.055);
  EXPECT_THAT(evaluate(uniform), Each(testing::AllOf(testing::Ge(-1), testing::Le(5))));

  const Tensor normal = sample_normal(g, {.output = {draws}}, {.mean = 3, .deviation = 2});
  EXPECT_NEAR(item(mean(normal)), 3, 0.04);
  EXPECT_NEAR(item(variance(normal)), 4, 0.12);
  EXPECT_NEAR(item(mean(normal > 7)), 0.02275, 0.003);
}

TEST(Sampling, CategoriesFollowTheSoftmax) {
  const Graph g = checked_graph();
  const Tensor logits = broadcast_to(log(g.constant({1, 0, 3, 4})), {.batch = {draws}, .output = {4}});
  const Floats shares = evaluate(mean(one_hot(sample_categorical(logits), 4), {.axes = {0}}));
  EXPECT_THAT(shares, Pointwise(FloatNear(0.01F), Floats{0.125, 0, 0.375, 0.5}));
  EXPECT_EQ(shares[1], 0);
}

TEST(Sampling, NumbersDependOnTheSeedAndTheCallButNotOnTheBackend) {
  const auto draw = [](const GraphOptions& options) {
    const Graph g(options);
    const Tensor first = sample_uniform(g, {.output = {draws}});
    return evaluate(concat({first, sample_uniform(g, {.output = {draws}})}));
  };
  const Floats numbers = draw({.seed = 1, .threads = 2});
  EXPECT_EQ(draw({.seed = 1, .threads = 1, .backend = Backend::unfused}), numbers);
  EXPECT_EQ(draw({.seed = 1, .backend = Backend::interpreter}), numbers);
  EXPECT_NE(draw({.seed = 2}), numbers);
  EXPECT_FALSE(std::equal(numbers.begin(), numbers.begin() + draws, numbers.begin() + draws));
}

TEST(Dropout, DropsAtItsRateAndKeepsTheMean) {
  const Graph g = checked_graph();
  const Tensor ones = full(g, {.output = {draws}}, 1);
  EXPECT_NEAR(item(mean(equal(dropout(ones, 0.2, Mode::train), 0))), 0.2, 0.008);
  EXPECT_NEAR(item(mean(dropout(ones, 0.2, Mode::train))), 1, 0.01);
  EXPECT_EQ(item(max(dropout(ones, 1, Mode::train))), 0);
  EXPECT_TRUE(dropout(ones, 0.2, Mode::eval).is(ones));
}

TEST(Dropout, InAttentionDropsWholeWeights) {
  const Graph g = checked_graph();
  const Tensor one_key = full(g, {.batch = {200}, .output = {1, 1, 2}}, 1);
  const Tensor mixed = attention(one_key, one_key, one_key, {.dropout = 0.5, .mode = Mode::train});
  EXPECT_THAT(evaluate(sum(mixed, {.axes = {-1}})),
              testing::AllOf(Each(testing::AnyOf(0, 4)), testing::Contains(0), testing::Contains(4)));
}

TEST(BatchNorm, RunningStatisticsFollowEachRunInTrainMode) {
  const Graph g = checked_graph();
  const RunningStatistics running{g.state("mean", {.output = {2}}),
                                  g.state("variance", {.output = {2}}, {.init = init::constant(1)})};
  const Tensor x = g.constant({{1, 10}, {2, 10}, {6, 10}});
  const Tensor y = batch_norm(x, {}, {}, running, Mode::train, {.momentum = 0.5});
  g.compile(y).run();
  EXPECT_THAT(running.mean.read(), ElementsAre(1.5, 5));
  EXPECT_THAT(running.variance.read(), ElementsAre(4, 0.5));
  EXPECT_FLOAT_EQ(evaluate(batch_norm(x, {}, {}, running, Mode::eval, {.epsilon = 0}))[0], -0.25);
}

TEST(Attention, OneQueryAtATimeAgainstACacheEqualsAllAtOnce) {
  constexpr int length = 5;
  const Graph g = checked_graph();
  const Tensor x = g.constant({.output = {1, 2, length, 4}}, formula("x", 2 * length * 4));
  const Tensor all_at_once = attention(rope(x), rope(x), x, {.causal = true});

  const Tensor offset = g.symbol("offset");
  const Tensor keys = g.state("keys", {.output = {1, 2, 8, 4}});
  const Tensor values = g.state("values", keys.shape());
  const Tensor token = slice_at(x, 2, offset, 1);
  const Tensor turned = rope(token, {.offset = offset});
  const Code remember = g.code("remember", [&] {
    const Index head = iterate(2);
    keys.value()(0, head, lookup(offset)) = turned.value()(0, head, 0);
    values.value()(0, head, lookup(offset)) = token.value()(0, head, 0);
  });
  const Tensor mixed = attention(turned, keys, values, {.causal = true, .offset = offset});
  Routine step = g.compile(remember, mixed);
  for (int at = 0; at < length; ++at) {
    offset.fill(at);
    step.run();
    EXPECT_THAT(step.read(mixed), Pointwise(FloatNear(1e-6F), evaluate(pick(all_at_once, 2, at))));
  }
  EXPECT_REFUSED(step.run({{offset, length}}), "index 5 from offset");
}

TEST(Loops, OperatorsWithTemporariesAreDifferentiableInAScan) {
  const auto gradient_on = [](Backend backend) {
    const Graph g({.backend = backend, .checked = true});
    const Tensor x = g.param("x", {.input = Row{}, .output = {3, 2, 2, 4, 4}}, init::uniform(-1, 1));
    const Tensor filters = g.param("filters", {.input = {2, 3, 3}, .output = {2}});
    const Tensor labels = g.constant({.output = {2}}, std::vector<int32_t>{3, 7});
    const auto body = [&](const ScanStep& step) {
      const Tensor image = group_norm(conv2d(step.carries[0], filters, {}, {.padding = 1}), 1);
      const Tensor kept = dropout(layer_norm(image + step.slices[0]), 0.3, Mode::train);
      const Tensor next = cumsum(attention(rope(kept), kept, kept, {.causal = true}), 2);
      return ScanResult{{next}, {cross_entropy(flatten(max_pool2d(next)), labels)}};
    };
    const Tensor loss = sum(scan({pick(x, 0, 0)}, {x}, body).outputs[0]);
    const GradientCheck check = check_gradients(loss, {}, {.max_elements = 8});
    EXPECT_TRUE(check.passed) << check.message;
    g.compile(grad_update(loss)).run();
    return x.read_grad();
  };
  EXPECT_THAT(gradient_on(Backend::fused), Pointwise(FloatNear(1e-4F), gradient_on(Backend::interpreter)));
}

TEST(EmptyBatch, GivesNoLossAndLeavesTheStatistics) {
  const Graph g = checked_graph();
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n}, .output = {1, 4, 4}});
  const Tensor labels = g.labels("labels", {.batch = {n}});
  const Tensor filters = g.param("filters", {.input = {1, 3, 3}, .output = {2}});
  const RunningStatistics running{g.state("mean", {.output = {2}}), g.state("variance", {.output = {2}})};
  const Tensor features = max_pool2d(batch_norm(conv2d(x, filters), {}, {}, running, Mode::train));
  const Tensor loss = cross_entropy(flatten(features), labels);
  Routine step = g.compile(grad_update(loss), commit_state(loss));
  step.run({{x, Floats{}}, {labels, std::vector<int32_t>{}}});
  EXPECT_EQ(step.item(loss), 0);
  EXPECT_THAT(filters.read_grad(), Each(0));
  EXPECT_THAT(running.mean.read(), Each(0));
  EXPECT_THAT(running.variance.read(), Each(0));
}

TEST(Fill, ArangeCountsFromASymbol) {
  const Graph g = checked_graph();
  const Size n = Graph::size("n");
  const Tensor start = g.symbol("start");
  EXPECT_THAT(evaluate(arange(g, {.batch = {n}, .output = {2}}, start), {{n, 2}, {start, 7}}),
              ElementsAre(7, 8, 9, 10));
  EXPECT_THAT(evaluate(arange(g, {.output = {3}})), ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace graft::test
