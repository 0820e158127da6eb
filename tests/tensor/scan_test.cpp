#include "framework/tensor/scan.h"

#include <algorithm>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class Scan : public OnEachBackend {
 protected:
  // Finite differences vouch for the interpreter, and the interpreter for this backend.
  void expect_right_gradients(const Tensor& output, Bindings bindings = {}) const {
    EXPECT_TRUE(gradients_are_right(output, bindings));
    const Tensor loss = sum(sin(output));
    const auto gradients_on = [&](Backend backend) {
      g.random_step().fill(0);
      g.compile({.backend = backend}, grad_update(loss)).run(bindings);
      Floats all;
      for (const Tensor& each : parameters_of(loss))
        std::ranges::copy(each.grad_floats(), std::back_inserter(all));
      return all;
    };
    EXPECT_THAT(gradients_on(GetParam()), are_near(gradients_on(Backend::interpreter)));
  }

  // The states of a plain recurrent layer that captures its weights.
  ScanResult recur(const Tensor& initial, const Tensor& xs, const ScanOptions& options = {}) const {
    const auto body = [&](const ScanStep& step) {
      const Tensor next = tanh(matmul(weight, step.carries[0]) + step.slices[0]);
      return ScanResult{{next}, {next * step.slices[0]}};
    };
    return scan({initial}, {xs}, body, options);
  }

  Tensor weight = random_param("weight", {.input = {2}, .output = {2}});
  Tensor start = random_param("start", {.output = {2}});
};
INSTANTIATE_ON_EACH_BACKEND(Scan);

ScanResult running_sum(const ScanStep& step) {
  const Tensor next = step.carries[0] + step.slices[0];
  return {{next}, {next}};
}

TEST_P(Scan, StacksOutputsInEitherDirectionOnAnyAxis) {
  const Tensor xs = g.constant({{1, 2}, {10, 20}});
  const auto sums = [&](const ScanOptions& options) {
    return scan({g.constant({0, 0})}, {xs}, running_sum, options);
  };
  EXPECT_EQ(evaluate(sums({}).outputs[0]), (Floats{1, 2, 11, 22}));
  EXPECT_EQ(evaluate(sums({.reversed = true}).outputs[0]), (Floats{11, 22, 10, 20}));
  EXPECT_EQ(evaluate(sums({.axis = 1}).outputs[0]), (Floats{1, 3, 10, 30}));
  EXPECT_EQ(evaluate(sums({.axis = 1, .reversed = true}).carries[0]), (Floats{3, 30}));
  EXPECT_FALSE(sums({}).outputs[0].has_grad());
}

TEST_P(Scan, GradientsReachCarriesSequencesAndCapturedParameters) {
  const Tensor xs = random_param("xs", {.output = {4, 2}});
  for (const bool reversed : {false, true}) {
    const ScanResult result = recur(start, xs, {.reversed = reversed});
    expect_right_gradients(result.outputs[0] + result.carries[0]);
  }
}

TEST_P(Scan, RunsAlongAxisOneOfABatchOfAnyLength) {
  const Size t = Graph::size("t");
  const Tensor xs = g.input("xs", {.batch = {2, t}, .output = {2}}, GradSpec::require);
  const ScanResult result = recur(broadcast_to(start, {.batch = {2}, .output = {2}}), xs, {.axis = 1});
  EXPECT_EQ(result.outputs[0].shape(), xs.shape());
  for (const Floats& values :
       {Floats{}, Floats{1, -2, 0.5, 3}, Floats{1, 2, 0, -1, 0.5, 0.1, -1, 2, 1, 0, 0, 1}})
    expect_right_gradients(sum(result.outputs[0]) + result.carries[0], {{xs, values}});
}

TEST_P(Scan, AnInnerScanMayUseWhatTheOuterBodyComputes) {
  const Tensor xs = random_param("xs", {.output = {3, 4, 2}});
  const ScanResult result = scan({start}, {xs}, [&](const ScanStep& outer) {
    const Tensor gain = cos(outer.carries[0]) + 1;
    return scan(outer.carries, outer.slices, [&](const ScanStep& inner) {
      const Tensor next = tanh(matmul(weight, inner.carries[0]) * gain + inner.slices[0] * outer.carries[0]);
      return ScanResult{{next}, {next}};
    });
  });
  expect_right_gradients(result.outputs[0]);
}

TEST_P(Scan, ItsBodyMayUseOperatorsWithTemporariesAndItsResultMayServeTwoLosses) {
  const Tensor xs = random_param("xs", {.output = {3, 2}});
  const ScanResult result = scan({start}, {xs}, [&](const ScanStep& step) {
    const Tensor next =
        softmax(step.carries[0] + step.slices[0]) + cumsum(step.slices[0], 0) * max(step.carries[0]);
    return ScanResult{{next}, {logsumexp(next)}};
  });
  const Tensor first = sum(result.outputs[0]);
  const Tensor second = sum(recur(result.carries[0], xs).carries[0]);
  expect_right_gradients(first + second);
  g.compile(grad_update(first + second)).run();
  const Floats together = xs.read_grad();
  g.compile(zero_grads(first), backprop(first), backprop(second)).run();
  EXPECT_THAT(xs.read_grad(), are_near(together));
}

TEST_P(Scan, RunsInsideLoopsAndFunctions) {
  const Tensor xs = state("xs", {1, 2, 3});
  const Function accumulate = g.function("accumulate", {xs}).define([&](const Parameters& p) {
    p[0] = scan({g.number(0)}, {p.tensor(0)}, running_sum).outputs[0];
  });
  run([&] { g.loop(2, [&](const Tensor&) { accumulate(xs); }); });
  EXPECT_EQ(xs.read(), (Floats{1, 4, 10}));
}

TEST_P(Scan, CarriesMaySwapPassThroughAndBeIntegers) {
  const Tensor table = random_param("table", {.output = {4, 2}});
  const auto body = [&](const ScanStep& step) {
    const Tensor& row = step.carries[2];
    const Tensor mixed = step.carries[0] * batch_slice(table, row) + step.index;
    return ScanResult{{step.carries[1], mixed, cast(row + 1, ElementType::i32), start},
                      {row, step.carries[3]}};
  };
  const ScanResult result = scan({start, start * 2, g.symbol("row", 1), sin(start)}, {}, body, {.length = 3});
  EXPECT_EQ(evaluate(result.outputs[0]), (Floats{1, 2, 3}));
  expect_right_gradients(result.carries[0] * result.carries[1] + result.outputs[1]);
}

TEST_P(Scan, DropoutDrawsAnewInEachStepAndTheSameInBackprop) {
  const Tensor xs = g.param("xs", {.output = {2, 32}}, init::constant(1));
  const auto body = [](const ScanStep& step) {
    return ScanResult{{}, {dropout(step.slices[0], 0.5, Mode::train)}};
  };
  const Tensor kept = scan({}, {xs}, body).outputs[0];
  Routine routine = g.compile(kept, grad_update(sum(kept)));
  routine.run();
  const Floats mask = routine.read(kept);
  EXPECT_EQ(xs.read_grad(), mask);
  EXPECT_NE(Floats(mask.begin(), mask.begin() + 32), Floats(mask.begin() + 32, mask.end()));
  expect_right_gradients(kept);
}

TEST_P(Scan, ItsCodeDoesNotGrowWithItsLength) {
  const auto lines_at = [&](int64_t length) {
    const Tensor xs = g.input(text("xs", length), {.output = {length, 2}});
    const Routine routine = g.compile(grad_update(sum(recur(start, xs).carries[0])));
    return std::pair(std::ranges::count(routine.code(), '\n'),
                     std::ranges::count(routine.code("lift"), '\n'));
  };
  EXPECT_EQ(lines_at(10), lines_at(10'000));
}

TEST_P(Scan, HasNoBackpropWhileAllBehindItIsFrozen) {
  const Tensor head = param("head", {1, 1});
  const Tensor last = recur(start, g.constant({{1, 2}, {3, 4}})).carries[0];
  weight.freeze();
  start.freeze();
  Routine routine = g.compile(last, grad_update(sum(head * last)));
  routine.run();
  EXPECT_EQ(head.read_grad(), routine.read(last));
  EXPECT_THAT(routine.code(), testing::Not(testing::HasSubstr("backwards")));
}

TEST_P(Scan, AChainOfThemKeepsShortNames) {
  Tensor carry = start;
  for (int i = 0; i < 3; ++i) carry = scan({carry}, {g.constant({1, 2})}, running_sum).carries[0];
  EXPECT_EQ(carry.name(), "scan(start)");
}

TEST_P(Scan, MistakesAreRefusedByName) {
  const Tensor xs = g.constant({{1, 2}, {3, 4}});
  EXPECT_REFUSED(scan({start}, {}, running_sum), "it needs a sequence, or a carry and a length");
  EXPECT_REFUSED(scan({start}, {xs}, running_sum, {.axis = -1}), "cannot be negative");
  EXPECT_REFUSED(scan({start}, {xs}, running_sum, {.length = 3}),
                 "the length of a scanned sequence is 2, but must be 3");
  EXPECT_REFUSED(scan({start, start}, {xs}, running_sum), "the body gives 1 carries for 2");
  EXPECT_REFUSED(scan({g.number(0)}, {xs}, running_sum), "of shape scalar comes back as");
}

}  // namespace
}  // namespace graft::test
