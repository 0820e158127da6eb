// `grad` through scans.

#include "framework/tensor/grad.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class GradThroughScan : public WithGraph {
 protected:
  Floats gradients_by_backprop(const Tensor& loss, Backend backend) const {
    g.random_step().fill(0);
    g.compile({.backend = backend}, grad_update(loss)).run(bindings);
    Floats all;
    for (const Tensor& each : parameters_of(loss))
      std::ranges::copy(each.read_grad(), std::back_inserter(all));
    return all;
  }

  // At each order, `grad` equals backprop, and its own gradients match finite differences.
  void expect_right_derivatives(const Tensor& output, int orders = 1) const {
    Tensor loss = sum(sin(output));
    for (int order = 0; order < orders; ++order) {
      std::vector<Tensor> gradients;
      for (const Tensor& each : grad(loss, parameters_of(loss)))
        gradients.push_back(reshape(each, Sizes{inferred}));
      const Tensor joined = concat(gradients);
      const Floats wanted = gradients_by_backprop(loss, Backend::interpreter);
      g.random_step().fill(0);
      EXPECT_THAT(evaluate(joined, bindings), are_near(wanted));
      loss = mean(sin(joined));
      const GradientCheck check = check_gradients(loss, bindings, {.max_elements = 3});
      EXPECT_TRUE(check.passed) << check.message;
    }
    EXPECT_THAT(gradients_by_backprop(loss, Backend::fused),
                are_near(gradients_by_backprop(loss, Backend::interpreter)));
  }

  ScanResult recur(const Tensor& initial, const Tensor& sequence, const ScanOptions& options = {}) const {
    const auto body = [&](const ScanStep& step) {
      const Tensor next = tanh(matmul(weight, step.carries[0]) + step.slices[0]);
      return ScanResult{{next}, {next * step.slices[0]}};
    };
    return scan({initial}, {sequence}, body, options);
  }

  Tensor weight = random_param("weight", {.input = {2}, .output = {2}});
  Tensor start = random_param("start", {.output = {2}});
  Tensor xs = random_param("xs", {.output = {3, 2}});
  std::vector<Binding> bindings;
};

TEST_F(GradThroughScan, GivesAPowersDerivatives) {
  const Tensor x = param("x", {2});
  const auto multiply = [&](const ScanStep& step) { return ScanResult{{step.carries[0] * x}}; };
  Tensor y = scan({x}, {}, multiply, {.length = 3}).carries[0];
  for (const float wanted : {32.0F, 48.0F, 48.0F}) {
    y = grad(y, x);
    EXPECT_EQ(evaluate(y), Floats{wanted});
    x.freeze();  // That changes no derivative.
  }
}

TEST_F(GradThroughScan, ReachesCarriesSequencesAndCapturedTensorsInEitherDirection) {
  const ScanResult forwards = recur(start, xs);
  expect_right_derivatives(forwards.outputs[0] + forwards.carries[0], 2);
  expect_right_derivatives(recur(start, xs, {.reversed = true}).outputs[0]);
}

TEST_F(GradThroughScan, CountsATensorOnceForEachWayInWhichTheBodyGetsIt) {
  const Tensor squashed = tanh(start);
  const auto body = [&](const ScanStep& step) {
    return ScanResult{{step.carries[0] * squashed + start * mean(xs) * step.slices[0] * step.slices[1]},
                      {squashed}};
  };
  const ScanResult result = scan({start}, {xs, xs}, body);
  expect_right_derivatives(result.carries[0] * result.outputs[0]);
}

TEST_F(GradThroughScan, RunsAlongAnyAxisOfAnyLength) {
  const Tensor data = g.input("data", {.batch = {2, Graph::size("t")}, .output = {2}});
  const auto body = [&](const ScanStep& step) {
    const Tensor next = sin(step.carries[0] + mean(step.slices[0]));
    return ScanResult{{next}, {next * step.slices[0]}};
  };
  const ScanResult result = scan({sum(start)}, {data * start}, body, {.axis = 1});
  for (const Floats& values : {Floats{}, Floats{1, 2, 0, -1, 0.5, 0.1, -1, 2, 1, 0, 0, 1}}) {
    bindings = {{data, values}};
    expect_right_derivatives(sum(result.outputs[0]) + result.carries[0]);
  }
}

TEST_F(GradThroughScan, NestsAndCopiesOperatorsWithLoopsAndTemporaries) {
  const ScanResult result = scan({start}, {xs}, [&](const ScanStep& outer) {
    const Tensor gain = softmax(outer.carries[0]) + cumsum(outer.slices[0], 0) * max(outer.carries[0]);
    const auto body = [&](const ScanStep& inner) { return ScanResult{{tanh(inner.carries[0] * gain)}}; };
    return scan(outer.carries, {}, body, {.length = 2});
  });
  expect_right_derivatives(result.carries[0]);
}

TEST_F(GradThroughScan, CarriesMaySwapAndBeIntegers) {
  const auto body = [&](const ScanStep& step) {
    const Tensor& row = step.carries[2];
    const Tensor mixed = step.carries[0] * batch_slice(xs, row) + step.index;
    return ScanResult{{step.carries[1], mixed, row + 1}, {row}};
  };
  const ScanResult result = scan({start, start * 2, g.symbol("row", 0)}, {}, body, {.length = 3});
  expect_right_derivatives(result.carries[0] * result.carries[1] / 4);
}

TEST_F(GradThroughScan, DrawsTheSameRandomNumbers) {
  const auto body = [](const ScanStep& step) {
    const Tensor next = sin(step.carries[0] + dropout(step.slices[0], 0.5, Mode::train));
    return ScanResult{{next}, {next}};
  };
  const Tensor wide = random_param("wide", {.output = {3, 16}});
  expect_right_derivatives(scan({pick(wide, 0, 0)}, {wide}, body).outputs[0]);
}

TEST_F(GradThroughScan, ItsBodyMayTakeAGradientItself) {
  const auto descend = [&](const ScanStep& step) {
    const Tensor& q = step.carries[0];
    return ScanResult{{q - 0.5 * grad(sum(cos(matmul(weight, q))), q)}};
  };
  expect_right_derivatives(scan({start}, {}, descend, {.length = 3}).carries[0]);
}

TEST_F(GradThroughScan, GivesJacobianVectorProducts) {
  const Tensor last = recur(start, xs).carries[0];
  const Tensor u = g.constant({1, -2});
  const Tensor v = g.constant({0.5, 3});
  EXPECT_THAT(evaluate(sum(u * jvp(last, start, v))), are_near(evaluate(sum(v * vjp(last, start, u)))));
}

TEST_F(GradThroughScan, StateThatChangesIsRefused) {
  const Tensor y = sum(recur(start, xs).carries[0]);
  const Tensor slope = grad(y, xs);
  const Code update = g.code("update", [&] { weight.value() += 1; });
  EXPECT_REFUSED(g.compile(y, update, slope), "needs the value that 'weight'");

  const RunningStatistics running{g.state("mean", {.output = {1}}), g.state("variance", {.output = {1}})};
  const auto normalise = [&](const ScanStep& step) {
    return ScanResult{{}, {batch_norm(unsqueeze(step.slices[0], 1), {}, {}, running, Mode::train)}};
  };
  EXPECT_REFUSED(grad(sum(scan({}, {xs}, normalise).outputs[0]), xs), "its body updates state");
}

}  // namespace
}  // namespace graft::test
