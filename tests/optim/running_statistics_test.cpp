// State that forward code updates, and the steps that take it back.
#include "graft.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class Statistics : public OnEachBackend {
 protected:
  double running_mean() const { return g.find("norm.running_mean").item(); }

  const BatchNorm norm{g.scope() / "norm", 1};
  const Tensor x = g.input("x", {.batch = {2}, .output = {1}});
  const Tensor loss = sum(square(norm(x, Mode::train) - 1));
  const Floats around_ten{9, 11};
  const Floats around_minus_ten{-12, -8};
  const Floats broken{infinity, 1};
};
INSTANTIATE_ON_EACH_BACKEND(Statistics);

TEST_P(Statistics, FollowARoutineThatOnlyRunsForwardCode) {
  Routine forward = g.compile(loss);
  forward.run({{x, around_ten}});
  EXPECT_NEAR(running_mean(), 1, 1e-6);
  forward.run({{x, around_minus_ten}});
  EXPECT_NEAR(running_mean(), -0.1, 1e-6);
}

TEST_P(Statistics, TakeInEachCallInOrder) {
  const Tensor both = loss + sum(norm(g.constant({{-12}, {-8}}), Mode::train));
  const Sgd sgd(both, {});
  g.compile(grad_update(both), sgd.update()).run({{x, around_ten}});
  EXPECT_NEAR(running_mean(), -0.1, 1e-6);
  EXPECT_NEAR(g.find("norm.running_var").item(), 0.9 * (0.9 + 0.2) + 0.8, 1e-6);
}

TEST_P(Statistics, TakeInEachStepOfAScan) {
  const auto body = [&](const ScanStep& step) {
    return ScanResult{.outputs = {norm(step.slices[0], Mode::train)}};
  };
  const Tensor total = sum(scan({}, {g.constant({{{9}, {11}}, {{-12}, {-8}}})}, body).outputs[0]);
  const Sgd sgd(total, {});
  g.compile(grad_update(total), sgd.update()).run();
  EXPECT_NEAR(running_mean(), -0.1, 1e-6);
}

TEST_P(Statistics, TakeInEachPartOfAnAccumulatedStep) {
  const GradientAccumulator parts(loss);
  const Sgd sgd(loss, {});
  Routine add = g.compile(parts.add(2));
  add.run({{x, around_ten}});
  add.run({{x, around_minus_ten}});
  g.compile(parts.finish(), sgd.update()).run();
  EXPECT_NEAR(running_mean(), -0.1, 1e-6);
}

TEST_P(Statistics, ReachALaterCallInEvalMode) {
  const Tensor evaluated = norm(x, Mode::eval);
  Routine both = g.compile(loss, evaluated);
  both.run({{x, around_ten}});
  EXPECT_NEAR(both.read(evaluated)[0], (9 - 1) / std::sqrt(1.1), 1e-4);
}

TEST_P(Statistics, ASkippedStepTakesBackAllItsPartsAndNothingEarlier) {
  const Sgd sgd(loss, {});
  Routine forward = g.compile(loss);
  Routine backward = g.compile(backprop(loss));
  Routine update = g.compile(sgd.update(), zero_grads(loss));
  forward.run({{x, around_ten}});
  for (const Floats& part : {around_ten, broken, around_ten}) {
    forward.run({{x, part}});
    backward.run({{x, part}});
  }
  update.run();
  EXPECT_EQ(sgd.status().skipped.item(), 1);
  EXPECT_NEAR(running_mean(), 1, 1e-6);

  Routine step = g.compile(grad_update(loss), sgd.update());
  step.run({{x, around_minus_ten}});
  step.run({{x, broken}});
  EXPECT_NEAR(running_mean(), -0.1, 1e-6);
}

TEST_P(Statistics, AnOperatorsBackpropSeesTheStateThatItsForwardCodeSaw) {
  const Tensor scale = state("scale", 2);
  const Tensor w = param("w", 1);
  const Tensor scaled = unary_op("scaled", w, [&](const Slots& s) {
    s.v = s.v1 * scale.value();
    scale.staged() += 1;
  });
  Routine step = g.compile(grad_update(scaled));
  scale.fill(5);
  step.run();
  EXPECT_EQ(w.read_grad(), Floats{5});
  EXPECT_EQ(scale.item(), 6);
  EXPECT_REFUSED(g.compile(backprop(scaled)), "which it also updates");
}

}  // namespace
}  // namespace graft::test
