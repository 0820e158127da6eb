// Inputs on which the plain formula loses its result to rounding.

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::FloatEq;
using testing::FloatNear;
using testing::Ge;
using testing::Lt;

SUITE_ON_EACH_BACKEND(Rounding);

Tensor filled(const Graph& g, const Row& axes, double value) {
  return g.param(text('p', g.parameters().size()), OpenShape::exactly({.output = axes}),
                 init::constant(value));
}

RunningStatistics fresh_statistics(const Graph& g, int64_t channels) {
  const std::string name = text("norm", g.parameters().size());
  return {g.state(name + ".mean", {.output = {channels}}),
          g.state(name + ".variance", {.output = {channels}})};
}

TEST_P(Rounding, EqualValuesHaveNoDeviation) {
  for (const double value : {101.3, -54321.7, 1.1e9, 3e30}) {
    SCOPED_TRACE(value);
    const Tensor x = filled(g, {3, 4, 777}, value);
    EXPECT_THAT(evaluate(layer_norm(x)), Each(0));
    EXPECT_THAT(evaluate(group_norm(x, 2)), Each(0));
    EXPECT_THAT(evaluate(batch_norm(x, {}, {}, fresh_statistics(g, 4), Mode::train)), Each(0));
    EXPECT_THAT(evaluate(variance(x, {.axes = {-1}})), Each(0));
  }
}

TEST_P(Rounding, ANormDoesNotNeedTheMeanToFitInF32) {
  const Tensor x = param("x", {16777216, 16777218});
  const Tensor y = layer_norm(x, {}, {}, {.epsilon = 0});
  EXPECT_THAT(evaluate(y), are_near({-1, 1}));
  EXPECT_THAT(evaluate(variance(x)), ElementsAre(2));
  g.compile(grad_update(variance(x))).run();
  EXPECT_THAT(x.read_grad(), ElementsAre(-2, 2));
}

TEST_P(Rounding, AnL2NormNeitherOverflowsNorVanishes) {
  for (const float unit : {1e30F, 1e-30F}) {
    const Tensor x = param(text("x", unit), {3 * unit, 4 * unit});
    EXPECT_THAT(evaluate(l2_norm(x)), ElementsAre(FloatEq(5 * unit)));
    g.compile(grad_update(l2_norm(x))).run();
    EXPECT_THAT(x.read_grad(), are_near({0.6F, 0.8F}));
  }
}

TEST_P(Rounding, ARunningSumDoesNotDrift) {
  const int64_t count = GetParam() == Backend::interpreter ? 4000 : 160000;
  const Tensor x = filled(g, {count}, 0.01375);
  const Tensor sums = cumsum(x, 0);
  Routine routine = g.compile(sums, grad_update(sum(sums * 0.01375)));
  routine.run();
  const auto total = static_cast<float>(0.01375 * static_cast<double>(count));
  EXPECT_FLOAT_EQ(routine.read(sums).back(), total);
  EXPECT_FLOAT_EQ(x.read_grad().front(), total);
}

TEST_P(Rounding, ARunningSumKeepsSmallTermsAndInfinity) {
  EXPECT_THAT(evaluate(cumsum(param("x", {1, 1e9F, -1e9F, infinity, 1}), 0)),
              ElementsAre(1, 1e9F, 1, infinity, infinity));
}

TEST_P(Rounding, ALongSumDoesNotDrift) {
  constexpr int64_t count = 160001;
  const auto is_total = Each(FloatNear(2200.01375F, 0.004F));
  EXPECT_THAT(evaluate(sum(filled(g, {count}, 0.01375))), is_total);
  EXPECT_THAT(evaluate(sum(filled(g, {2, count}, 0.01375), {.axes = {1}})), is_total);
  EXPECT_THAT(evaluate(sum(filled(g, {count, 2}, 0.01375), {.axes = {0}})), is_total);
  EXPECT_THAT(evaluate(sum(filled(g, {2, count, 2}, 0.01375), {.axes = {1}})), is_total);
  EXPECT_THAT(evaluate(avg_pool1d(filled(g, {1, 1, count}, 0.01375), {.window = count}) * count), is_total);

  const Tensor terms = filled(g, {count}, 0.01375);
  const Tensor bins = g.constant(terms.shape(), Integers(count, 1));
  EXPECT_THAT(evaluate(scatter_add(param("bins", {1, 2, 3}), 0, bins, terms)),
              ElementsAre(1, FloatNear(2202.01375F, 0.004F), 3));
}

TEST_P(Rounding, EqualLogitsShareTheGradientHoweverFarFromZero) {
  const Tensor x = filled(g, {1, 4}, -1e9);
  const Tensor label = g.constant({.output = {1}}, Integers{0});
  const auto gradient_of = [&](const Tensor& t) {
    g.compile(grad_update(sum(t))).run();
    return x.read_grad();
  };
  EXPECT_THAT(gradient_of(logsumexp(x)), Each(0.25));
  EXPECT_THAT(gradient_of(cross_entropy(x, label)), are_near({-0.75, 0.25, 0.25, 0.25}));
  EXPECT_THAT(gradient_of(pick(log_softmax(x), 1, 0)), are_near({0.75, -0.25, -0.25, -0.25}));
  EXPECT_THAT(gradient_of(pick(softmax(x), 1, 0)), are_near({0.1875, -0.0625, -0.0625, -0.0625}));
}

TEST_P(Rounding, EqualLogitsAreDrawnAlikeHoweverFarFromZero) {
  const Tensor drawn = sample_categorical(filled(g, {4000, 4}, -1e9));
  EXPECT_THAT(evaluate(mean(one_hot(drawn, 4), {.axes = {0}})), Each(FloatNear(0.25, 0.03F)));
}

TEST_P(Rounding, LogitsWithoutProbabilitiesAreNotDrawnFrom) {
  const Tensor logits = g.input("logits", {.output = {2, 2}});
  const Tensor drawn = sample_categorical(logits);
  Routine routine = g.compile(drawn);
  for (const Floats& values : {Floats{0, 0, 1, NAN}, {-infinity, -infinity, 0, 0}, {0, infinity, 0, 0}})
    EXPECT_REFUSED(routine.run({{logits, values}}), "a row of the logits 'logits' holds NaN");
  routine.run({{logits, Floats{-infinity, 0, 0, -infinity}}});
  EXPECT_THAT(routine.read(drawn), ElementsAre(1, 0));
}

TEST_P(Rounding, AUniformNumberStaysBelowItsUpperBound) {
  const Shape shape{.output = {2000}};
  for (const auto& [low, high] : {std::pair(1e6F, 1e6F + 1), {-1000.001F, -1000}, {16777216, 16777218}}) {
    const auto are_in_range = Each(AllOf(Ge(low), Lt(high)));
    EXPECT_THAT(evaluate(sample_uniform(g, shape, {.low = low, .high = high})), are_in_range);
    EXPECT_THAT(g.state(text("drawn", low), shape, {.init = init::uniform(low, high)}).read(), are_in_range);
  }
  EXPECT_THAT(evaluate(sample_uniform(g, shape, {.low = 3, .high = 3})), Each(3));
  EXPECT_REFUSED(sample_uniform(g, shape, {.low = 1, .high = 0}), "from 1 up to 0 holds no f32 number");
  EXPECT_REFUSED(init::uniform(0, infinity), "does not fit in f32");
}

}  // namespace
}  // namespace graft::test
