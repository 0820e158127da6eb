#include <cmath>
#include <limits>
#include <numeric>
#include <thread>

#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/moved_from.h"
#include "tests/support/training.h"

namespace graft::test {
namespace lbfgs_test {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

Tensor weights_from(const Graph& g, const Floats& values, const std::string& name = "w") {
  return g.param(name, {.input = Row{}, .output = {std::ssize(values)}}, init::values(values));
}

// A curved valley, whose minimum is 0 where all weights are 1.
Tensor rosenbrock(const Tensor& w) {
  const Tensor left = slice(w, 0, {.stop = -1});
  const Tensor right = slice(w, 0, {.start = 1});
  return sum(100 * square(right - square(left)) + square(1 - left)).named("loss");
}

struct Valley {
  Graph g{{.seed = 1, .checked = true}};
  Tensor w = weights_from(g, {-1.2, 1});
  Tensor loss = rosenbrock(w);
};

// Fits sin(3x) on 32 points, or on a share of them.
struct Network {
  explicit Network(const GraphOptions& options = {.seed = 1}, int first = 0, int end = 32) : g(options) {
    for (int i = first; i < end; ++i) {
      points.push_back(static_cast<float>(i) / 16 - 1);
      values.push_back(std::sin(3 * points.back()));
    }
  }
  std::vector<Binding> batch() const { return {{x, points}, {y, values}}; }

  Graph g;
  Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {1}});
  Tensor y = g.input("y", {.batch = {Graph::size("n")}, .output = {1}});
  Linear hidden{g.scope() / "hidden", 8};
  Linear head{g.scope() / "head", 1};
  Tensor loss = mse(head(tanh(hidden(x))), y);
  Floats points;
  Floats values;
};

double inner(const Floats& a, const Floats& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::multiplies<double>());
}

// Takes a step, and checks each iteration against the loss and the gradient from a routine of its own.
LbfgsReport step_checking_wolfe(const Tensor& loss, const LbfgsOptions& options, Bindings bindings = {}) {
  struct Seen {
    double loss = 0;
    Floats weights;
    Floats gradient;
  };
  Routine routine = loss.graph().compile(grad_update(loss));
  const auto look = [&] {
    routine.run(bindings);
    Seen seen{.loss = routine.item(loss)};
    for (const Tensor& parameter : parameters_of(loss)) {
      std::ranges::copy(parameter.read(), std::back_inserter(seen.weights));
      std::ranges::copy(parameter.read_grad(), std::back_inserter(seen.gradient));
    }
    return seen;
  };

  Seen before = look();
  const double first_loss = before.loss;
  int64_t calls = 0;
  const LbfgsReport report = Lbfgs(loss, options).step(bindings, [&](const LbfgsProgress& progress) {
    SCOPED_TRACE(text("iteration ", progress.iterations));
    const Seen after = look();
    Floats move(after.weights.size());
    std::ranges::transform(after.weights, before.weights, move.begin(), std::minus());
    const double slope = inner(before.gradient, move);
    EXPECT_LT(slope, 0);
    EXPECT_LE(after.loss, before.loss + 1e-4 * slope);
    EXPECT_LE(std::abs(inner(after.gradient, move)), 0.9 * -slope);
    EXPECT_EQ(progress.loss, after.loss);
    EXPECT_EQ(progress.iterations, ++calls);
    before = after;
    return true;
  });
  EXPECT_GT(calls, 0);
  EXPECT_EQ(report.iterations, calls);
  EXPECT_EQ(report.incomplete_searches, 0);
  EXPECT_EQ(report.first_loss, first_loss);
  EXPECT_EQ(report.loss, look().loss);
  return report;
}

TEST(Lbfgs, FindsRosenbrocksMinimumByWolfeSteps) {
  // The rates make first trials far too short and far too long.
  for (const double lr : {1.0, 0.01, 50.0}) {
    const Valley v;
    const LbfgsReport report =
        step_checking_wolfe(v.loss, {.lr = lr, .max_iter = 500, .max_eval = 2000, .tolerance_grad = 1e-3});
    EXPECT_THAT(v.w.read(), all_near({1, 1}, 3e-3)) << lr;
    if (lr == 1) {
      EXPECT_LT(report.evaluations, 60);
    }
  }
}

TEST(Lbfgs, SolvesAnIllConditionedQuadraticSoonerWithALongerHistory) {
  // The curvatures go from 1 to 10,000.
  constexpr int count = 20;
  Floats curvatures;
  for (int i = 0; i < count; ++i) curvatures.push_back(std::pow(1e4F, static_cast<float>(i) / (count - 1)));
  const Graph g;
  const Tensor w = weights_from(g, Floats(count, 1));
  const Tensor loss = sum(g.constant({.output = {count}}, curvatures) * square(w)) / 2;

  const auto evaluations_with = [&](int history_size) {
    w.fill(1);
    const LbfgsReport report = step_checking_wolfe(
        loss,
        {.max_iter = 5000, .tolerance_grad = 1e-3, .tolerance_change = 0, .history_size = history_size});
    EXPECT_EQ(report.stop, LbfgsStop::small_gradient);
    EXPECT_LE(report.largest_grad, 1e-3);
    EXPECT_THAT(w.read(), all_near(Floats(count, 0), 1e-3));
    return report.evaluations;
  };
  const int64_t with_long_history = evaluations_with(100);
  EXPECT_LT(with_long_history, 150);
  EXPECT_GT(evaluations_with(3), 2 * with_long_history);
}

TEST(Lbfgs, FitsANetworkToBoundInputs) {
  const Network net;
  EXPECT_LT(step_checking_wolfe(net.loss, {.max_iter = 60, .max_eval = 200}, net.batch()).loss, 1e-3);
  EXPECT_LT(Lbfgs(net.loss, {.max_iter = 500}).step(net.batch()).loss, 2e-5);
}

TEST(Lbfgs, KeepsToItsLimitsAndEndsAtTheReportedLoss) {
  const Valley v;
  Routine forward = v.g.compile(v.loss);
  for (int limit = 2; limit < 12; ++limit) {
    v.w.write({-1.2, 1});
    const LbfgsReport report = Lbfgs(v.loss, {.lr = 30, .max_eval = limit}).step();
    EXPECT_EQ(report.stop, LbfgsStop::evaluation_limit);
    EXPECT_EQ(report.evaluations, limit);
    EXPECT_LE(report.loss, report.first_loss);
    forward.run();
    EXPECT_FLOAT_EQ(forward.item(v.loss), report.loss);
  }
  const LbfgsReport report = Lbfgs(v.loss, {.max_iter = 3}).step();
  EXPECT_EQ(report.iterations, 3);
  EXPECT_EQ(to_string(report.stop), "max_iter is reached");
}

TEST(Lbfgs, SaysWhyItStopped) {
  const Valley v;
  EXPECT_EQ(Lbfgs(v.loss, {.max_iter = 100, .tolerance_change = 0.1}).step().stop, LbfgsStop::small_change);

  const LbfgsReport asked = Lbfgs(v.loss).step({}, [](const LbfgsProgress& p) { return p.iterations < 2; });
  EXPECT_EQ(asked.stop, LbfgsStop::callback);
  EXPECT_EQ(asked.iterations, 2);

  // Beside 1000, f32 cannot show the last of the descent.
  const LbfgsReport rounded = Lbfgs(v.loss + 1000, {.max_iter = 1000, .tolerance_grad = 0}).step();
  EXPECT_EQ(rounded.stop, LbfgsStop::no_progress);
  EXPECT_NEAR(rounded.loss, 1000, 1e-2);
  EXPECT_LT(rounded.evaluations, 100);

  v.w.fill(1);
  const LbfgsReport at_minimum = Lbfgs(v.loss).step();
  EXPECT_EQ(at_minimum.stop, LbfgsStop::small_gradient);
  EXPECT_EQ(at_minimum.evaluations, 1);
}

TEST(Lbfgs, KeepsItsHistoryBetweenCallsUntilReset) {
  const Valley v;
  const auto after = [&](Lbfgs& lbfgs, int calls) {
    v.w.write({-1.2, 1});
    for (int call = 0; call < calls; ++call) lbfgs.step();
    return v.w.read();
  };
  Lbfgs at_once(v.loss, {.max_iter = 8});
  Lbfgs one_by_one(v.loss, {.max_iter = 1});
  const Floats expected = after(at_once, 1);
  EXPECT_EQ(after(one_by_one, 8), expected);
  EXPECT_NE(after(at_once, 1), expected);
  at_once.reset();
  EXPECT_EQ(after(at_once, 1), expected);
}

TEST(Lbfgs, GoesOnFromWeightsThatAreLoadedBetweenCalls) {
  const ScratchFolder folder;
  const Network net;
  Lbfgs lbfgs(net.loss);
  const double saved_loss = lbfgs.step(net.batch()).loss;
  save(net.g, folder / "net.ckpt");
  ASSERT_LT(lbfgs.step(net.batch()).loss, saved_loss);

  load(net.g, folder / "net.ckpt");
  const LbfgsReport resumed = lbfgs.step(net.batch());
  EXPECT_EQ(resumed.first_loss, saved_loss);
  EXPECT_LT(resumed.loss, saved_loss);
}

TEST(Lbfgs, LeavesFrozenAndUnpickedParametersAlone) {
  const Graph g;
  const Tensor a = weights_from(g, {0, 0}, "a");
  const Tensor b = weights_from(g, {1, 2}, "b");
  const Tensor c = weights_from(g, {3, 5}, "c");
  const Tensor loss = sum(square(a - b) + square(b - c));
  b.freeze();
  Lbfgs lbfgs(loss, {.only = named_like("[ab]")});
  EXPECT_EQ(lbfgs.parameters().size(), 1);
  lbfgs.step();
  EXPECT_THAT(a.read(), all_near({1, 2}, 1e-4));
  EXPECT_THAT(b.read(), ElementsAre(1, 2));

  b.freeze(false);
  lbfgs.step();
  EXPECT_THAT(a.read(), all_near({3, 5}, 1e-3));
  EXPECT_THAT(c.read(), ElementsAre(3, 5));

  freeze(g, "[ab]");
  EXPECT_THAT(refusal([&] { lbfgs.step(); }), HasSubstr("lbfgs: nothing to train"));
}

TEST(Lbfgs, StepsBackFromNanAndInfinity) {
  const Graph g;
  const Tensor w = weights_from(g, {0});
  // All have their minimum at 1. The first trial lands on NaN, on infinity, and on a finite loss whose
  // gradient is NaN.
  const std::vector<std::pair<Tensor, float>> cases{
      {w - log(w), 5}, {exp(w) - std::exp(1.0) * w, -5}, {w - 2 * sqrt(w * relu(w) / abs(w)), 5}};
  for (const auto& [terms, start] : cases) {
    w.fill(start);
    const LbfgsReport report = step_checking_wolfe(
        sum(terms), {.lr = 1000, .max_iter = 100, .max_eval = 999, .tolerance_grad = 1e-2});
    EXPECT_GT(report.not_finite, 0) << terms.name();
    EXPECT_NEAR(w.item(), 1, 3e-2) << terms.name();
  }
}

TEST(Lbfgs, StaysFiniteWhereTheLossHasNoSmoothMinimum) {
  const Graph g;
  const Tensor w = weights_from(g, {0});
  const auto descend = [&](const Tensor& terms) {
    w.fill(0.3);
    const LbfgsReport report = Lbfgs(sum(terms), {.max_iter = 2000}).step();
    EXPECT_GT(report.incomplete_searches, 0);
    EXPECT_TRUE(std::isfinite(report.loss));
    EXPECT_TRUE(std::isfinite(w.item()));
    return report.stop;
  };
  // The loss falls up to the edge of where it is defined.
  EXPECT_EQ(descend(-w - log(2 - w) * 1e-20), LbfgsStop::no_progress);
  EXPECT_NEAR(w.item(), 2, 1e-5);
  // A kink, beside which the slope never flattens.
  EXPECT_EQ(descend(abs(square(w) - 2)), LbfgsStop::no_progress);
  EXPECT_NEAR(w.item(), std::sqrt(2), 1e-5);
  // No lower bound.
  EXPECT_THAT(descend(-w), AnyOf(LbfgsStop::no_progress, LbfgsStop::evaluation_limit));
  EXPECT_GT(w.item(), 1e20);
}

TEST(Lbfgs, LengthensAStepThatRoundingHides) {
  const Graph g;
  const Tensor w = weights_from(g, {0});
  Lbfgs(1 + 1e-6 * sum(square(w - 30))).step();
  EXPECT_NEAR(w.item(), 30, 0.5);
}

TEST(Lbfgs, AnExceptionLeavesTheWeightsOfTheLastIteration) {
  const Valley v;
  Floats last;
  const auto fail_in_next_trial = [&](const LbfgsProgress&) {
    last = v.w.read();
    v.g.find("other").freeze();
    return true;
  };
  const Tensor loss = v.loss + sum(square(weights_from(v.g, {1}, "other")));
  EXPECT_THAT(refusal([&] { Lbfgs(loss, {.only = named_like("w")}).step({}, fail_in_next_trial); }),
              HasSubstr("frozen"));
  EXPECT_EQ(v.w.read(), last);
  EXPECT_NE(last, (Floats{-1.2, 1}));
}

TEST(Lbfgs, ACallDrawsRandomNumbersAndUpdatesStatisticsOnce) {
  const auto noisy_loss = [](const Network& net) {
    const BatchNorm norm(net.g.scope() / "norm");
    return mse(net.head(dropout(tanh(norm(net.hidden(net.x), Mode::train)), 0.25, Mode::train)), net.y);
  };
  const Network once;
  once.g.compile(grad_update(noisy_loss(once))).run(once.batch());

  const Network net;
  const Tensor loss = noisy_loss(net);
  Lbfgs lbfgs(loss);
  const LbfgsReport report = lbfgs.step(net.batch());
  EXPECT_GT(report.iterations, 10);
  EXPECT_EQ(net.g.random_step().item(), 1);
  ASSERT_FALSE(staged_state(loss).empty());
  for (const Tensor& state : staged_state(loss))
    EXPECT_THAT(state.read(), all_near(once.g.find(state.name()).read())) << state.name();

  // The last trial had the first one's mask.
  net.g.random_step().fill(0);
  EXPECT_EQ(lbfgs.step(net.batch()).first_loss, report.loss);

  Floats broken = net.points;
  broken[0] = std::numeric_limits<float>::quiet_NaN();
  const auto before = saved_values(net.g);
  EXPECT_THAT(refusal([&] { lbfgs.step({{net.x, broken}, {net.y, net.values}}); }),
              HasSubstr("nan before the first iteration"));
  EXPECT_EQ(saved_values(net.g), before);
}

TEST(Lbfgs, ComputesInF32WhateverTheGraphsPrecision) {
  const auto loss_in = [](Precision precision) {
    const Graph g({.seed = 1, .precision = precision});
    const Tensor x = g.constant({.batch = {64}, .output = {64}}, scattered(64 * 64, 1));
    return Lbfgs(mse(Linear(g.scope(), 64)(x), x), {.max_iter = 3}).step().loss;
  };
  EXPECT_EQ(loss_in(Precision::bf16), loss_in(Precision::f32));
}

TEST(Lbfgs, ReplicasDescendOnTheirJoinedBatches) {
  const auto fit = [](const Network& net) {
    Lbfgs(net.loss, {.max_iter = 4}).step(net.batch());
    return net.g.find("hidden.weight").read();
  };
  const auto replicas = local_replicas(2);
  Floats second;
  std::thread other(
      [&] { second = fit(Network({.seed = 1, .threads = 1, .replicas = replicas[1]}, 10, 32)); });
  const Floats first = fit(Network({.seed = 1, .threads = 1, .replicas = replicas[0]}, 0, 10));
  other.join();
  EXPECT_EQ(first, second);
  EXPECT_THAT(first, all_near(fit(Network()), 1e-4));
}

TEST(Lbfgs, RefusesWhatItCannotDo) {
  const Valley v;
  const std::vector<std::pair<LbfgsOptions, std::string>> cases{
      {{.lr = 0}, "lbfgs: lr must be more than 0, not 0"},
      {{.max_iter = 0}, "lbfgs: max_iter must be at least 1, not 0"},
      {{.max_eval = 1}, "lbfgs: max_eval must be at least 2, not 1"},
      {{.tolerance_grad = -1}, "lbfgs: tolerance_grad must be at least 0, not -1"},
      {{.tolerance_change = std::nan("")}, "lbfgs: tolerance_change must be at least 0"},
      {{.history_size = 0}, "lbfgs: history_size must be at least 1, not 0"},
      {{.only = named_like("v")}, "lbfgs: nothing to train: 'loss'"},
  };
  for (const auto& each : cases)
    EXPECT_THAT(refusal([&] { const Lbfgs lbfgs(v.loss, each.first); }), HasSubstr(each.second));

  EXPECT_THAT(refusal([&] { Lbfgs(square(v.w)).step(); }), HasSubstr("has 2 elements, not one"));
  v.w.fill(0);
  EXPECT_THAT(refusal([&] { Lbfgs(sum(sqrt(v.w)).named("roots")).step(); }),
              HasSubstr("lbfgs: the gradient of 'roots' is not finite"));
  const Network net;
  Lbfgs unbound(net.loss);
  EXPECT_THAT(refusal([&] { unbound.step({{net.x, net.points}}); }), HasSubstr("'y'"));
  EXPECT_THAT(refusal([&] { moved_from(unbound).step(); }), HasSubstr("moved from"));
}

}  // namespace lbfgs_test
}  // namespace graft::test
