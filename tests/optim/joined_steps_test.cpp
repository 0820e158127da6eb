// Training steps give the same result joined in one routine, in a loop, or run one after the other.
#include "graft.h"
#include "tests/compile/oracle.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(JoinedSteps);

Code repeated(const Graph& g, const Code& code, const Size& count) {
  return g.code("rounds", [&] { g.loop(count, [&](const Tensor&) { code.include(); }); });
}

TEST_P(JoinedSteps, EachRoundStartsFromTheWeightsOfTheLast) {
  const Tensor w = param("w", 0);
  const Tensor b = param("b", 0);
  const Tensor prediction = w * g.constant(1) + b;
  const Tensor loss = square(prediction - 5);
  const Sgd sgd(loss, {.lr = 0.1});
  const Code step = sequence({grad_update(loss), sgd.update()});
  const Code by_hand = sequence({loss, zero_grads(loss), backprop(loss), sgd.update()});
  const Code without_forward = sequence({zero_grads(loss), backprop(loss), sgd.update()});
  for (const Code& round : {step, by_hand, without_forward}) {
    for (const Code& ten_rounds : {sequence(std::vector(10, round)), repeated(g, round, 10)}) {
      w.fill(0);
      b.fill(0);
      g.compile(ten_rounds).run();
      EXPECT_NEAR(evaluate(prediction)[0], 5 * (1 - std::pow(0.6, 10)), 1e-5);
    }
  }
}

TEST_P(JoinedSteps, AGeneratorLearnsFromTheCriticThatWasJustUpdated) {
  const Tensor generated = param("generator", 2);
  const Tensor critic = param("critic", 1);
  const Tensor score = critic * generated;
  const Tensor critic_loss = square(score);
  const Tensor generator_loss = square(score - 1);
  const Sgd for_critic(critic_loss, {.lr = 0.1, .only = named_like("critic")});
  const Sgd for_generator(generator_loss, {.lr = 0.1, .only = named_like("generator")});
  Routine step = g.compile(grad_update(critic_loss), for_critic.update(), grad_update(generator_loss),
                           for_generator.update(), critic_loss);
  step.run();
  EXPECT_NEAR(critic.item(), 0.2, 1e-6);
  EXPECT_NEAR(generated.item(), 2.024, 1e-6);
  EXPECT_NEAR(step.item(critic_loss), 4, 1e-6);
  EXPECT_NEAR(step.item(generator_loss), 0.36, 1e-6);
}

TEST_P(JoinedSteps, AnOptimizerRefusesTheGradientOfAnotherLoss) {
  const Tensor shared = param("shared", 1);
  const Tensor a = square(shared).named("a");
  const Tensor b = square(shared - param("own", 3)).named("b");
  const Sgd for_a(a, {.lr = 0.25});
  const Sgd for_b(b, {.lr = 0.25, .only = named_like("own")});
  EXPECT_REFUSED(g.compile(grad_update(a), grad_update(b), for_a.update(), for_b.update()),
                 "with the gradient of 'b'");
  g.compile(grad_update(b), grad_update(a), for_a.update(), for_b.update()).run();
  EXPECT_EQ(shared.item(), 0.5);
  // A sum of gradients is what the caller asked for.
  g.compile(grad_update(a), backprop(b), for_a.update()).run();
  EXPECT_EQ(shared.item(), 1);
}

TEST_P(JoinedSteps, GradientsOfTwoLossesMayBeCombinedByHand) {
  const Tensor w = param("w", 8);
  const Tensor a = square(w);
  const Tensor b = (3 * w).named("b");
  const Tensor saved = state("saved", 0);
  const Sgd sgd(a, {.lr = 0.25});
  const Code save = g.code("save", [&] { saved.value() = w.grad(); });
  const Code combine = g.code("combine", [&] { w.grad() += saved.value(); });
  EXPECT_REFUSED(g.compile(grad_update(a), save, grad_update(b), sgd.update()), "with the gradient of 'b'");
  EXPECT_REFUSED(g.compile(grad_update(a), grad_update(b), combine, sgd.update()),
                 "with the gradient of 'b'");
  g.compile(grad_update(a), save, grad_update(b), combine, sgd.update()).run();
  EXPECT_EQ(w.item(), 8 - 0.25 * (16 + 3));
}

TEST_P(JoinedSteps, AMetricFollowsEachRoundAndACopyOfTheWeightsDoesNot) {
  const Tensor w = param("w", 8);
  const Tensor first_weight = stop_gradient(w);
  const Tensor prediction = 2 * w;
  const Tensor loss = square(prediction);
  const Tensor metric = abs(prediction);
  const Tensor total = state("total", 0);
  const Sgd sgd(loss, {.lr = 0.0625});
  const Code round =
      sequence({grad_update(loss), sgd.update(), g.code("log", [&] { total.value() += metric; })});
  const Code restore = g.code("restore", [&] { w.value() = first_weight; });
  for (const Code& rounds : {sequence({round, round, round}), repeated(g, round, 3)}) {
    total.fill(0);
    g.compile(first_weight, rounds, restore).run();
    EXPECT_EQ(total.item(), 16 + 8 + 4);
    EXPECT_EQ(w.item(), 8);
  }
}

TEST_P(JoinedSteps, CodeAroundAStepSeesTheWeightsOfItsRound) {
  const Tensor w = param("w", 8);
  const Tensor prediction = 2 * w;
  const Tensor loss = square(prediction);
  const Tensor metric = abs(prediction);
  const Tensor validation = 3 * abs(w);
  const Tensor total = state("total", 0);
  const Sgd sgd(loss, {.lr = 0.0625});
  const Code step = sequence({grad_update(loss), sgd.update()});
  const auto log = [&](const Tensor& value) { return g.code("log", [&] { total.value() += value; }); };
  const Code sometimes = g.code("sometimes", [&] { g.when(w < 3, [&] { total.value() += validation; }); });
  const Code lazy_round =
      g.code("lazy", [&] { g.lazy([&] { sequence({step, log(validation)}).include(); }); });
  const Function add_to_total =
      g.function("add", {validation}).define([&](const Parameters& p) { total.value() += p[0]; });
  const std::vector<std::pair<Code, double>> totals{
      {sequence({step, g.code("call", [&] { add_to_total(validation); })}), 12 + 6 + 3},
      {lazy_round, 12 + 6 + 3},
      {sequence({step, log(validation)}), 12 + 6 + 3},
      {sequence({log(validation), step}), 24 + 12 + 6},
      {sequence({step, validation, log(validation)}), 12 + 6 + 3},
      {sequence({log(metric), step}), 16 + 8 + 4},
      {sequence({prediction, log(metric), step}), 16 + 8 + 4},
      {sequence({step, sometimes}), 6 + 3}};
  for (const auto& [round, wanted] : totals) {
    for (const Code& rounds :
         {sequence({round, round, round}), repeated(g, round, 3), sequence({round, repeated(g, round, 2)}),
          sequence({repeated(g, round, 2), round})}) {
      w.fill(8);
      total.fill(0);
      g.compile(rounds).run();
      EXPECT_EQ(total.item(), wanted);
      EXPECT_EQ(w.item(), 1);
    }
  }
}

TEST_P(JoinedSteps, CodeBeforeAStepSharesItsRandomNumbers) {
  const Tensor w = param("w", 1);
  const Tensor noisy = w * sample_uniform(g, {});
  const Tensor loss = square(noisy);
  const Tensor total = state("total", 0);
  const Sgd sgd(loss, {.lr = 0.25});
  const Code round =
      sequence({g.code("log", [&] { total.value() += noisy; }), grad_update(loss), sgd.update()});
  const auto result = [&](const Code& code, int runs) {
    w.fill(1);
    total.fill(0);
    g.find("random_step").fill(0);
    Routine routine = g.compile(code);
    for (int run = 0; run < runs; ++run) routine.run();
    return Floats{w.read()[0], total.read()[0]};
  };
  const Floats wanted = result(round, 3);
  EXPECT_THAT(result(sequence({round, round, round}), 1), are_near(wanted));
  EXPECT_THAT(result(repeated(g, round, 3), 1), are_near(wanted));
}

TEST_P(JoinedSteps, ATensorThatTheRoundsWriteKeepsWhatTheyWrote) {
  const Tensor w = param("w", 8);
  const Tensor loss = square(w);
  const Tensor running = stop_gradient(w) + 1;
  const Sgd sgd(loss, {.lr = 0.25});
  const Code add = g.code("add", [&] { running.value() = running.value() + w; });
  Routine rounds = g.compile(repeated(g, sequence({add, grad_update(loss), sgd.update()}), 3), running);
  rounds.run();
  EXPECT_EQ(rounds.item(running), 9 + 8 + 4 + 2);
}

TEST_P(JoinedSteps, CodeComputesItsOwnTensorsEachTimeThatItRuns) {
  const Tensor w = state("w", 1);
  const Code triple = g.code("triple", [&] {
    const Place sum = g.local("sum").value();
    sum += w * 2;
    w.value() += sum;
  });
  g.compile(triple, triple).run();
  EXPECT_EQ(w.item(), 9);
  g.compile(repeated(g, triple, 3)).run();
  EXPECT_EQ(w.item(), 243);
}

TEST_P(JoinedSteps, AStepThatIsPassedOverChangesNothingAndItsLossCanBeRead) {
  const BatchNorm norm(g.scope() / "norm");
  const Tensor w = param("w", 1);
  const Tensor loss = sum(square(norm(g.constant({{9}, {11}}), Mode::train))) * 0 + square(w);
  const Tensor flag = g.symbol("flag");
  const Sgd sgd(loss, {.lr = 0.25});
  Routine step = g.compile(g.code(
      "sometimes", [&] { g.when(flag, [&] { sequence({grad_update(loss), sgd.update()}).include(); }); }));
  for (const float on : {0.F, 1.F}) {
    step.run({{flag, on}});
    EXPECT_EQ(step.item(loss), 1);
    EXPECT_EQ(w.item(), on ? 0.5 : 1);
    EXPECT_FLOAT_EQ(g.find("norm.running_mean").item(), on);
  }
}

TEST_P(JoinedSteps, AnInputsGradientIsThatOfTheLastRound) {
  const Tensor x = g.input("x", {}, GradSpec::require);
  Routine rounds = g.compile(repeated(g, grad_update(square(x)), 3));
  rounds.run({{x, Floats{2}}});
  EXPECT_EQ(rounds.read_grad(x), Floats{4});
}

TEST_P(JoinedSteps, BackpropRefusesToMixTwoForwardPasses) {
  const Tensor trunk = exp(param("w", 1));
  const Tensor a = trunk + 1;
  const Tensor b = trunk + 2;
  const Code change = g.code("change", [&] { g.find("w").value() += 1; });
  EXPECT_REFUSED(g.compile(a, change, grad_update(b), backprop(a)), "a later step has computed it again");
}

TEST_P(JoinedSteps, FreezingAfterCompilingIsRefused) {
  const Tensor w = param("w", 1);
  const Tensor loss = square(w + param("b", 1));
  const Sgd sgd(loss, {.lr = 0.125});
  const Code update = sgd.update();
  Routine step = g.compile(grad_update(loss), update);
  Routine forward = g.compile(loss);
  w.freeze();
  EXPECT_REFUSED(step.run(), "was frozen after this routine was compiled");
  EXPECT_REFUSED(g.compile(grad_update(loss), update), "was frozen after the optimizer's update()");
  forward.run();

  Routine of_the_rest = g.compile(grad_update(loss), sgd.update());
  w.freeze(false);
  EXPECT_REFUSED(of_the_rest.run(), "was unfrozen after this routine was compiled");
  step.run();
  EXPECT_EQ(w.item(), 0.5);
}

// Two losses over one trunk, and a list of training steps on them.
std::vector<Code> random_steps(const Graph& g, Dice& dice) {
  constexpr int64_t samples = 6;
  constexpr int64_t width = 4;
  const auto data = [&] {
    return g.constant({.batch = {samples}, .output = {width}}, dice.numbers(samples * width));
  };
  // A bias before a norm has a gradient of rounding errors alone, which Adam would scale up.
  const auto layer = [&](const std::string& name, const Tensor& x) {
    return tanh(linear(x, g.param(name, {.input = {width}, .output = {width}}), {}));
  };
  const BatchNorm shared_norm(g.scope() / "norm", width);
  const auto decorated = [&](Tensor x) {
    if (dice.one_in(2)) x = shared_norm(x, Mode::train);
    if (dice.one_in(3)) x = dropout(x, 0.3, Mode::train);
    if (dice.one_in(6)) x = shared_norm(x, Mode::train) + shared_norm(data(), Mode::train);
    if (!dice.one_in(4)) return x;
    const auto body = [&](const ScanStep& step) {
      return ScanResult{
          .carries = {dropout(shared_norm(tanh(step.carries[0]), Mode::train), 0.1, Mode::train)}};
    };
    return scan({x}, {}, body, {.length = 2}).carries[0];
  };
  const Tensor trunk = decorated(layer("trunk", data()));

  std::vector<Code> kinds;
  for (const std::string head : {"left", "right"}) {
    const Tensor output = decorated(layer(head, trunk));
    const Tensor loss = mse(output, data());
    OptimizerSpec spec = dice.pick<OptimizerSpec>({SgdOptions{.lr = 0.1, .momentum = 0.9},
                                                   AdamW::Options{.lr = 0.02, .eps = 1e-3, .clip = 0.5},
                                                   MuonOptions{.lr = 0.02, .iterations = 1}});
    if (dice.one_in(3)) spec.only = named_like(head);
    const Optimizer optimizer(loss, spec);
    const GradientAccumulator parts(loss);
    kinds.push_back(sequence({grad_update(loss), optimizer.update()}));
    kinds.push_back(sequence({output, grad_update(loss), optimizer.update()}));
    kinds.push_back(parts.add(samples));
    kinds.push_back(sequence({parts.add(samples), parts.finish(), optimizer.update()}));
  }

  std::vector<Code> steps;
  for (int64_t left = dice.between(1, 3); left > 0; --left) {
    const int64_t kind = dice.below(std::ssize(kinds));
    const bool is_a_part = kind % 4 == 2;
    steps.push_back(kinds[kind]);
    if (is_a_part) steps.push_back(kinds[kind + 1]);
  }
  return steps;
}

enum class Way : uint8_t { one_by_one, joined, looped, under_a_condition };

Floats state_after_rounds(uint64_t seed, Way way, Backend backend) {
  constexpr int rounds = 2;
  const Graph g({.seed = seed, .threads = 1, .backend = backend, .checked = true});
  Dice dice(seed);
  const std::vector<Code> steps = random_steps(g, dice);
  const Code round = sequence(steps);
  if (way == Way::one_by_one) {
    std::vector<Routine> routines;
    for (const Code& step : steps) routines.push_back(g.compile(step));
    for (int i = 0; i < rounds; ++i) {
      for (Routine& routine : routines) routine.run();
    }
  } else if (way == Way::joined) {
    g.compile(sequence(std::vector(rounds, round))).run();
  } else if (way == Way::looped) {
    g.compile(round, repeated(g, round, rounds - 1)).run();
  } else {
    const Code all_but_the_first = g.code(
        "rounds", [&] { g.loop(rounds + 1, [&](const Tensor& i) { g.when(i, [&] { round.include(); }); }); });
    g.compile(all_but_the_first).run();
  }

  Floats values;
  for (const Tensor& tensor : g.stored()) {
    if (tensor.saved() != Saved::never) std::ranges::copy(tensor.read(), std::back_inserter(values));
  }
  return values;
}

TEST(RandomSteps, AreTheSameJoinedInALoopOrOneByOne) {
  for (const uint64_t seed : seeds(45)) {
    const Floats wanted = state_after_rounds(seed, Way::one_by_one, Backend::interpreter);
    const Way way = std::array{Way::joined, Way::looped, Way::under_a_condition}[seed % 3];
    for (const Backend backend : {Backend::interpreter, Backend::fused})
      ASSERT_TRUE(agree(state_after_rounds(seed, way, backend), wanted)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace graft::test
