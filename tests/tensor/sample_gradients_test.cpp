// The gradient of each sample. tests/models/parity_test.cpp compares whole models with torch.func.
#include "framework/tensor/grad.h"
#include "ops/jacobian.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class SampleGradients : public OnEachBackend {
 protected:
  // A Jacobian takes a backward pass of its own for each row.
  static void expect_rows_of_jacobian(const Tensor& losses, const std::vector<Tensor>& xs) {
    const std::vector<Tensor> gradients = grad_per_sample(losses, xs);
    for (size_t i = 0; i < xs.size(); ++i) {
      const Tensor rows = jacobian(losses, xs[i]);
      EXPECT_EQ(gradients[i].sizes(), rows.sizes()) << xs[i].name();
      EXPECT_THAT(evaluate(gradients[i]), are_near(evaluate(rows))) << xs[i].name();
    }
  }

  static Tensor of_each(const Tensor& t) { return sum(sin(t), {.axes = {1}}); }

  Tensor x = random_param("x", {.output = {4, 4}});
  Tensor w = random_param("w", {.output = {4, 4}});
};
INSTANTIATE_ON_EACH_BACKEND(SampleGradients);

TEST_P(SampleGradients, OfALineAreItsInputs) {
  const Tensor points = g.input("points", {.batch = {Graph::size("n")}, .output = {2}});
  const Tensor slope = param("slope", {1, 2});
  const Tensor each = grad_per_sample(square(sum(points * slope, {.axes = {1}})), slope);
  EXPECT_EQ(to_string(each.shape()), "n|2");
  EXPECT_EQ(evaluate(each, {{points, Floats{1, 1, 2, 0, 0, -1}}}), (Floats{6, 6, 8, 0, 0, 4}));
  EXPECT_EQ(evaluate(each, {{points, Floats{1, 1}}}), (Floats{6, 6}));
}

TEST_P(SampleGradients, GoOnThroughWhatAWeightIsMadeOf) {
  const Tensor scale = random_param("scale", {.output = {4}});
  const Tensor made = cumsum(softmax(transpose(w)), 0) * scale;
  expect_rows_of_jacobian(of_each(linear(tanh(linear(x, made)), w)) + sum(square(w)), {w, scale, made});
}

TEST_P(SampleGradients, FollowSamplesThroughReshapesAndOtherAxes) {
  const Tensor narrow = random_param("narrow", {.output = {3, 2}});
  const Tensor rows = linear(reshape(x, {.output = {8, 2}}), narrow);
  const Tensor last = transpose(reshape(tanh(rows), {.output = {4, 6}}));
  const Tensor shift = random_param("shift", {.output = {2}});
  const Tensor flat = reshape(reshape(last, {.output = {3, 2, 4}}), {.output = {3, 8}});
  const Tensor scaled = flat * sum(shift);
  expect_rows_of_jacobian(sum(sin(reshape(scaled, {.output = {6, 4}})), {.axes = {0}}), {narrow, shift});
}

TEST_P(SampleGradients, OfATensorWithSamplesAreZeroForTheOthers) {
  const Tensor h = cumprod(tanh(linear(x, w)), 1);
  expect_rows_of_jacobian(of_each(h), {x, h, w});
}

TEST_P(SampleGradients, OfOneSample) {
  expect_rows_of_jacobian(of_each(linear(slice(x, 0, {0, 1}), w)), {w});
}

TEST_P(SampleGradients, OfNoSamples) {
  const Tensor each = grad_per_sample(of_each(linear(slice(x, 0, {0, 0}), w)), w);
  EXPECT_EQ(each.sizes(), (Sizes{0, 4, 4}));
  EXPECT_TRUE(evaluate(each).empty());
}

TEST_P(SampleGradients, CanBeDifferentiated) {
  const Tensor each = grad_per_sample(of_each(linear(tanh(linear(x, w)), transpose(w))), w);
  EXPECT_TRUE(gradients_are_right(sum(square(each))));
}

TEST_P(SampleGradients, RefuseWhatTheyCannotKeepApart) {
  const Tensor h = linear(x, w);
  EXPECT_REFUSED(grad_per_sample(h, w), "must have one axis, with a loss for each sample");
  EXPECT_REFUSED(grad_per_sample(of_each(h - mean(h, {.axes = {0}})), w), "samples affect each other");
  EXPECT_REFUSED(grad_per_sample(of_each(roll(h, 0, 1)), w), "do not keep their places, in 'roll");
  EXPECT_REFUSED(grad_per_sample(of_each(softmax(h, 0)), w), "in 'softmax");
  EXPECT_REFUSED(grad_per_sample(of_each(h * max(h, {.axes = {0}})), w), "in 'max");
  EXPECT_REFUSED(grad_per_sample(of_each(h * pick(h, 0, 0)), w), "in 'pick");
  const Tensor through_loop = grad_per_sample(of_each(linear(x, cumsum(w, 0))), w);
  EXPECT_REFUSED(g.compile(grad_update(sum(square(through_loop)))), "cannot be differentiated");
}

}  // namespace
}  // namespace graft::test
