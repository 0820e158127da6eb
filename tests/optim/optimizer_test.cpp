#include <cmath>
#include <limits>

#include "examples/lion.h"
#include "graft.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using example::lion;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

constexpr float infinity = std::numeric_limits<float>::infinity();

// The gradient of w is x, so a test chooses it.
class Optimizing : public FusedAndUnfused {
 protected:
  Routine compile(const Optimizer& optimizer) const {
    return g.compile(grad_update(loss), optimizer.update());
  }
  void take_step(Routine& step, const Floats& gradient) const { step.run({{x, gradient}}); }

  const Tensor w = g.param("w", {.input = Row{}, .output = {2}}, init::values({1, 2}));
  const Tensor x = g.input("x", {.output = {2}});
  const Tensor loss = sum(w * x).named("loss");
};
INSTANTIATE_FUSED_AND_UNFUSED(Optimizing);

TEST_P(Optimizing, AUsersRuleGetsScheduleGroupsClippingAndTheGuard) {
  Routine step = compile(Optimizer(loss, {.rule = lion,
                                          .lr = schedule::warm_up(2, 0.1),
                                          .weight_decay = 0.5,
                                          .clip = 1,
                                          .groups = {no_decay_on_vectors()}}));
  take_step(step, {infinity, 0});
  take_step(step, {30, -40});
  EXPECT_THAT(w.read(), all_near({0.95, 2.05}));
  EXPECT_THAT(g.find("w.momentum").read(), all_near({0.006, -0.008}));
}

TEST_P(Optimizing, SchedulesGiveTheseRates) {
  const std::vector<std::pair<Schedule, Floats>> cases{
      {0.5, {0.5, 0.5}},
      {schedule::cosine(1, 3, 0.2), {1, 0.8, 0.4, 0.2, 0.2}},
      {schedule::step_decay(1, 3, 0.5), {1, 1, 1, 0.5, 0.5, 0.5, 0.25}},
      {schedule::warm_up(4, schedule::cosine(1, 2)), {0.25, 0.5, 0.75, 1, 1, 0.5, 0}},
      {schedule::warm_up(0, 0.5), {0.5}},
      {[](const Expr& step) { return 1 / (step + 1); }, {1, 0.5, 1.0 / 3}},
  };
  for (const auto& [lr, rates] : cases) {
    const Sgd sgd(loss, {.lr = lr});
    Routine step = compile(sgd);
    for (const float rate : rates) {
      w.fill(0);
      take_step(step, {-1, 0});
      EXPECT_NEAR(sgd.status().lr.item(), rate, 1e-6);
      EXPECT_NEAR(w.read()[0], rate, 1e-6);
    }
  }
}

TEST_P(Optimizing, TheHostChangesTheRateWithoutANewCompile) {
  const Tensor lr = g.scalar("lr", 0.5);
  Routine step = compile(Sgd(loss, {.lr = lr}));
  take_step(step, {1, 1});
  lr.fill(0.25);
  take_step(step, {1, 1});
  EXPECT_THAT(w.read(), ElementsAre(0.25, 1.25));
}

TEST_P(Optimizing, TheStepCountIsExactBeyondWhatAFloatHolds) {
  const Sgd sgd(loss);
  Routine step = compile(sgd);
  sgd.status().steps.fill(1 << 24);
  take_step(step, {1, 1});
  EXPECT_EQ(sgd.status().steps.integers()[0], (1 << 24) + 1);
  EXPECT_EQ(sgd.status().steps.saved(), Saved::with_training);
}

TEST_P(Optimizing, ClippingScalesOnlyGradientsThatAreTooLong) {
  const Sgd sgd(loss, {.lr = 1, .clip = 1});
  Routine step = compile(sgd);
  for (const float scale : {0.1F, 1.0F, 1e10F, 1e30F}) {
    w.fill(0);
    take_step(step, {3 * scale, 4 * scale});
    EXPECT_THAT(w.read(), all_near(scale < 1 ? Floats{-0.3, -0.4} : Floats{-0.6, -0.8})) << scale;
    EXPECT_NEAR(sgd.status().grad_norm.item() / scale, 5, 1e-5);
  }
  take_step(step, {3e38, -3e38});
  EXPECT_EQ(sgd.status().skipped.item(), 0);
}

TEST_P(Optimizing, GradientsThatAreNotFiniteChangeNothingButTheReport) {
  const Tensor rows = g.input("rows", {.batch = {2}, .output = {2}});
  const BatchNorm norm(g.scope() / "norm");
  const Tensor both = loss + sum(square(norm(rows, Mode::train)));
  const AdamW adam(both);
  const WeightAverage average(adam, 0.5);
  Routine step = g.compile(grad_update(both), adam.update(), average.update());
  const auto run = [&](float gradient) { step.run({{x, Floats{gradient, 1}}, {rows, Floats{1, 2, 3, 5}}}); };
  run(1);
  run(2);

  auto expected = saved_values(g);
  for (const float bad : {infinity, -infinity, std::nanf("")}) run(bad);
  expected["optimizer.skipped"] = expected["optimizer.skipped_in_a_row"] = {3};
  EXPECT_EQ(saved_values(g), expected);
  EXPECT_FALSE(std::isfinite(adam.status().grad_norm.item()));
  EXPECT_NO_THROW(adam.check_divergence(4));
  EXPECT_THAT(refusal([&] { adam.check_divergence(3); }),
              HasSubstr("not finite 3 times in a row after step 2"));

  run(1);
  EXPECT_EQ(adam.status().steps.item(), 3);
  EXPECT_EQ(adam.status().skipped.item(), 3);
  EXPECT_EQ(adam.status().skipped_in_a_row.item(), 0);
  EXPECT_NE(g.find("norm.running_mean").read(), expected["norm.running_mean"]);
}

TEST_P(Optimizing, AFrozenParameterGetsNoStateDecayOrGradient) {
  const Tensor scale = g.param("scale", {.input = Row{}, .output = {1}}, init::constant(3));
  const Tensor scaled = sum(scale * loss);
  freeze(g, "sca*");
  const AdamW adam(scaled, {.lr = 0.1, .weight_decay = 0.5});
  Routine step = g.compile(grad_update(scaled), adam.update());
  take_step(step, {1, 1});
  EXPECT_EQ(scale.item(), 3);
  EXPECT_FALSE(g.find("scale.m"));
  EXPECT_THAT(step.code(), ::testing::Not(HasSubstr("scale.grad")));
  EXPECT_THAT(w.read(), all_near({0.85, 1.8}));

  scale.freeze(false);
  step = g.compile(grad_update(scaled), adam.update());
  take_step(step, {1, 1});
  EXPECT_LT(scale.item(), 3);
}

TEST_P(Optimizing, TwoOptimizersKeepTheirOwnParametersAndState) {
  const Tensor bias = g.param("bias", {.input = Row{}, .output = {2}});
  const Tensor other = sum(w + 2 * bias);
  const Sgd first(loss, {.lr = 1, .momentum = 0.5});
  const Sgd second(other, {.lr = 1, .momentum = 0.5});
  const Sgd third(other, {.lr = 1, .only = named_like("bias")});
  Routine step =
      g.compile(grad_update(loss), first.update(), grad_update(other), second.update(), third.update());
  take_step(step, {4, 8});
  take_step(step, {4, 8});
  EXPECT_THAT(g.find("w.momentum").read(), ElementsAre(6, 12));
  EXPECT_THAT(g.find("w.optimizer2.momentum").read(), ElementsAre(1.5, 1.5));
  EXPECT_THAT(w.read(), ElementsAre(1 - 10 - 2.5, 2 - 20 - 2.5));
  EXPECT_THAT(bias.read(), ElementsAre(-5 - 4, -5 - 4));
}

TEST_P(Optimizing, TheAverageStandsInForTheWeightsAndLeavesThemWhole) {
  const Sgd sgd(loss, {.lr = 1});
  WeightAverage average(sgd, 0.75);
  Routine step = g.compile(grad_update(loss), sgd.update(), average.update());
  Routine evaluation = g.compile(loss);
  const auto evaluated = [&] {
    evaluation.run({{x, Floats{1, 0}}});
    return evaluation.item(loss);
  };
  average.while_applied([&] { EXPECT_EQ(evaluated(), 1); });
  take_step(step, {1, 0});
  take_step(step, {-8, 0});
  average.while_applied([&] { EXPECT_EQ(evaluated(), 2); });
  EXPECT_EQ(refusal([&] { average.while_applied([] { throw Error("stop"); }); }), "stop");
  EXPECT_EQ(evaluated(), 8);
  EXPECT_THAT(g.find("w.average").read(), ElementsAre(2, 2));
}

TEST_P(Optimizing, ATiedWeightIsSteppedOnce) {
  const Tensor tied = g.param("tied", {.input = Row{}, .output = Row{}}, init::constant(1));
  const Tensor twice = 2 * tied + 3 * tied;
  g.compile(grad_update(twice), Sgd(twice, {.lr = 0.1}).update()).run();
  EXPECT_FLOAT_EQ(tied.item(), 0.5);
}

TEST_P(Optimizing, EveryRoutineSeesTheWeightsOfTheLastStep) {
  // Wide enough for matmuls. Each result is the mean of a layer's weights, times 2.
  constexpr int64_t width = 64;
  const Linear dense(g.scope() / "dense", width, {.bias = false, .init = init::constant(1)});
  const Conv conv(g.scope() / "conv", width, {1, 1}, {.bias = false, .init = init::constant(1)});
  const Tensor single = g.param("single", {.input = Row{}, .output = Row{}}, init::constant(1));
  const Tensor images = full(g, {.batch = {4}, .output = {width, 4, 4}}, 2.0 / width);
  const Tensor rows = full(g, {.batch = {width}, .output = {width}}, 2.0 / width);
  for (const Tensor& result : {single * 2, mean(dense(rows)), mean(conv(images))}) {
    const auto count = static_cast<double>(parameters_of(result)[0].floats().size());
    const Tensor falling = -result;
    Routine evaluation = g.compile(result);
    Routine step = g.compile(grad_update(falling), Sgd(falling, {.lr = 2 * count}).update());
    evaluation.run();
    EXPECT_NEAR(evaluation.item(result), 2, 1e-5);
    step.run();
    evaluation.run();
    EXPECT_NEAR(evaluation.item(result), 10, 1e-5);
    step.run();
    EXPECT_NEAR(step.item(falling), -10, 1e-5);
  }
}

TEST_P(Optimizing, AccumulatedPartsOfAnySizeEqualTheBigBatch) {
  const Size n = Graph::size("n");
  const Tensor rows = g.input("rows", {.batch = {n}, .output = {3}});
  const Linear layer(g.scope() / "layer", 4);
  const Tensor error = mean(square(tanh(layer(rows)) - 0.5));
  const GradientAccumulator parts(error);
  Routine whole = g.compile(grad_update(error));
  Routine add = g.compile(parts.add(n));
  Routine step = g.compile(parts.finish(), Sgd(error, {.lr = 1}).update());
  for (uint64_t round = 0; round < 2; ++round) {
    const Floats batch = scattered(36, round);
    whole.run({{rows, batch}});
    Floats expected = layer.weight().read();
    for (size_t i = 0; i < expected.size(); ++i) expected[i] -= layer.weight().grad_floats()[i];

    for (const auto& [start, count] : {std::pair(0, 7), {7, 1}, {8, 4}}) {
      add.run({{rows, std::span(batch).subspan(3UL * start, 3UL * count)}});
    }
    step.run();
    EXPECT_THAT(layer.weight().read(), all_near(expected));
    EXPECT_NEAR(parts.mean_loss().item(), whole.item(error), 1e-6);
  }
  const Floats before = layer.weight().read();
  step.run();
  EXPECT_EQ(layer.weight().read(), before) << "a step of no parts has no gradient";
}

TEST_P(Optimizing, AccumulationCanCountTheLabelsThatAreNotIgnored) {
  const Size n = Graph::size("n");
  const Tensor labels = g.labels("labels", {.batch = {n}});
  const Tensor error = cross_entropy(broadcast_to(w, {.batch = {n}, .output = {2}}), labels);
  const std::vector<int32_t> batch{-100, -100, 0, -100, 1, 0, 0};
  g.compile(grad_update(error)).run({{labels, batch}});
  const Floats expected = w.read_grad();

  const GradientAccumulator parts(error);
  Routine add = g.compile(parts.add(sum(not_equal(labels, -100))));
  for (const auto& [start, count] : {std::pair(0, 2), {2, 2}, {4, 3}}) {
    add.run({{labels, std::span(batch).subspan(start, count)}});
  }
  g.compile(parts.finish()).run();
  EXPECT_THAT(w.read_grad(), all_near(expected));
}

TEST_P(Optimizing, BadOptionsAreNamed) {
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { Sgd(loss, {.lr = -1}); }, "the learning rate: a constant must be at least 0, not -1"},
      {[&] { Sgd(loss, {.lr = std::nan("")}); }, "the learning rate"},
      {[&] { Sgd(loss, {.lr = x}); }, "the learning rate 'x' must be a scalar"},
      {[&] { Sgd(loss, {.nesterov = true}); }, "sgd: nesterov needs a momentum"},
      {[&] { Adam(loss, {.beta2 = 1}); }, "adam: beta2 must be at least 0 and less than 1, not 1"},
      {[&] { AdamW(loss, {.weight_decay = -0.5}); }, "adamw: weight_decay must be at least 0"},
      {[&] { RmsProp(loss, {.clip = -1}); }, "rmsprop: clip must be at least 0"},
      {[&] { Muon(loss, {.iterations = 0}); }, "muon: iterations must be at least 1"},
      {[&] { Sgd(loss, {.groups = {{.lr_scale = 2}}}); }, "which its members are"},
      {[&] { Sgd(loss, {.only = named_like("none")}); }, "nothing to train: 'loss'"},
      {[&] { Optimizer(loss, {.name = "mine"}); }, "mine: the optimizer has no rule"},
      {[&] { WeightAverage(Sgd(loss), 1); }, "decay must be at least 0 and less than 1"},
      {[&] { freeze(g, "v*"); }, "no parameter matches 'v*'"},
      {[] { schedule::cosine(1, 0); }, "cosine: steps must be at least 1"},
      {[] { schedule::cosine(0.1, 10, 0.5); }, "cosine: peak must be at least 0.5"},
      {[] { schedule::step_decay(1, 0); }, "step_decay: period"},
      {[] { schedule::warm_up(-1, 1); }, "warm_up: steps"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(refusal(action), HasSubstr(message));
}

}  // namespace
}  // namespace graft::test
