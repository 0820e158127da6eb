// Gradients as tensors. operators_test.cpp has the second derivative of each operator.

#include <cmath>

#include <gmock/gmock.h>

#include "framework/tensor/scan.h"
#include "ops/jacobian.h"
#include "optim/accumulator.h"
#include "optim/sgd.h"
#include "tests/ops/reference.h"

namespace graft::test {
namespace {

class Derivatives : public testing::Test {
 protected:
  Tensor values(const std::string& name, const std::vector<float>& numbers) const {
    const Tensor made = g.param(name, OpenShape::exactly({.output = {std::ssize(numbers)}}));
    made.write(numbers);
    return made;
  }

  Tensor drawn(const std::string& name, const Shape& shape) const {
    const Tensor made = g.param(name, OpenShape::exactly(shape));
    made.write(formula(name, shape.elements().number()));
    return made;
  }

  static auto are(const std::vector<float>& expected) {
    return testing::Pointwise(testing::FloatNear(1e-5F), expected);
  }

  static void expect_error(const std::function<void()>& action, const std::string& pattern) {
    EXPECT_THAT(action, testing::ThrowsMessage<Error>(testing::ContainsRegex(pattern)));
  }

  // Of an elementwise function.
  static Tensor derivative(Tensor y, const Tensor& x, int order) {
    for (int i = 0; i < order; ++i) y = grad(sum(y), x);
    return y;
  }

  Graph g{{.seed = 1, .checked = true}};
};

TEST_F(Derivatives, AGradientInALossIsTrainedThrough) {
  const Tensor w = values("w", {3});
  const Tensor x = g.input("x", {.output = {1}}, GradSpec::require);
  const Tensor loss = sum(square(grad(w * x * x, x)));
  const std::vector<float> two{2};
  Sgd sgd(loss, {.lr = 0.01});
  Routine step = g.compile(grad_update(loss), sgd.update());
  step.run({{x, two}});
  EXPECT_EQ(step.item(loss), 144);
  EXPECT_THAT(w.read_grad(), are({96}));
  EXPECT_THAT(step.read_grad(x), are({144}));
  EXPECT_THAT(w.read(), are({2.04F}));
}

TEST_F(Derivatives, OfIntermediateAndFrozenTensors) {
  const Tensor x = values("x", {2});
  x.freeze();
  const Tensor h = x * x;
  const Tensor y = h * h + x;
  const Tensors gradients = grad(y, {h, x, y});
  EXPECT_THAT(evaluate(gradients[0]), are({8}));
  EXPECT_THAT(evaluate(gradients[1]), are({33}));
  EXPECT_THAT(evaluate(gradients[2]), are({1}));
  EXPECT_THAT(evaluate(grad(y, {x}).front()), are({33}));
}

TEST_F(Derivatives, GoToAnyOrder) {
  const Tensor x = values("x", {0, 2});
  EXPECT_THAT(evaluate(derivative(pow(x, 3), x, 3)), are({6, 6}));
  EXPECT_THAT(evaluate(derivative(pow(x, 3), x, 5)), are({0, 0}));
  EXPECT_THAT(evaluate(derivative(x + 1, x, 3)), are({0, 0}));
  EXPECT_THAT(evaluate(derivative(sin(x), x, 6)), are({0, -std::sin(2.0F)}));
  // tanh(x) = x - x^3 / 3 + 2 x^5 / 15, and x sigmoid(x) = x / 2 + x^2 / 4 - x^4 / 48.
  EXPECT_NEAR(evaluate(derivative(tanh(x), x, 5))[0], 16, 1e-4);
  EXPECT_NEAR(evaluate(derivative(silu(x), x, 4))[0], -0.5, 1e-5);
}

TEST_F(Derivatives, AreRightWhereTheFirstGradientIsZero) {
  const Tensor x = values("x", {0});
  const Tensor zero = zeros(g, x.shape());
  EXPECT_THAT(evaluate(derivative(square(tanh(x)), x, 2)), are({2}));
  EXPECT_THAT(evaluate(derivative(mse(x, zero), x, 2)), are({2}));
  EXPECT_THAT(evaluate(derivative(huber(x, zero), x, 2)), are({1}));
  EXPECT_THAT(evaluate(derivative(binary_cross_entropy(x, zero), x, 2)), are({0.25}));
  // The first of layer_norm({x, -x}) is x / sqrt(x^2 + 1) = x - x^3 / 2.
  const Tensor normal = layer_norm(concat({x, -x}), {}, {}, {.epsilon = 1});
  EXPECT_THAT(evaluate(derivative(pick(normal, 0, 0), x, 3)), are({-3}));
}

TEST_F(Derivatives, ABranchNotTakenLeaksNoNan) {
  const Tensor x = values("x", {-1, 0, 4});
  const Tensor y = where(x > 0, sqrt(x), x * x);
  EXPECT_THAT(evaluate(derivative(y, x, 2)), are({2, 2, -1.0F / 32}));
  EXPECT_THAT(evaluate(derivative(y, x, 3)), are({0, 0, 3.0F / 256}));
}

TEST_F(Derivatives, SeeThroughTheTemporariesOfAUsersOperator) {
  const Tensor x = values("x", {0.5});
  const auto forward = [](const Slots& s) {
    s.temp("slope") = 3 * s.v1 * s.v1;
    s.v = s.v1 * s.v1 * s.v1;
  };
  const Tensor cube = unary_op("cube", x, forward, [](const Slots& s) { s.g1 += s.g * s.temp("slope"); });
  EXPECT_THAT(evaluate(derivative(cube, x, 2)), are({3}));
  EXPECT_THAT(evaluate(derivative(cube, x, 3)), are({6}));
}

TEST_F(Derivatives, AnOperatorWithoutASecondDerivativeIsNamed) {
  const Tensor x = values("x", {3});
  const auto square_it = [](const Slots& s) { s.v = s.v1 * s.v1; };
  const Tensor overwriting = unary_op("overwriting", x, square_it, [](const Slots& s) {
    s.temp("slope") = s.v1;
    s.temp("slope") *= 2;
    s.g1 += s.g * s.temp("slope");
  });
  const Tensor looping = unary_op("looping", x, square_it, [&](const Slots& s) {
    g.loop(2, [&](const Tensor&) { s.g1 += s.g * s.v1; });
  });
  const Tensor hiding = make_op({.name = "hiding",
                                 .operands = {x},
                                 .shape = x.shape(),
                                 .forward = square_it,
                                 .backprop = [&](const Slots& s) { s.g1 += s.g * Expr(x + x); }});
  for (const Tensor& y : {overwriting, looping, hiding}) {
    const Tensor first = grad(y, x);
    EXPECT_THAT(evaluate(first), are({6}));
    const std::string pattern = "through '" + y.name().substr(0, 6) + ".*cannot be differentiated";
    expect_error([&] { grad(first, x); }, pattern);
    expect_error([&] { g.compile(grad_update(sum(first))); }, pattern);
  }
}

// Their forward code only moves elements, but its transpose is not what their backprop computes.
TEST_F(Derivatives, OnlyALinearLoopIsTakenForItsOwnDerivative) {
  const Tensor x = values("x", {3, 1, 4});
  const auto running_max = [&](const Slots& s) {
    const Place best = s.temp("best", {});
    g.loop(3, [&](const Tensor& i) {
      const Place element = s.v1(lookup(i));
      best = select(element > best, element, best);
      s.v(lookup(i)) = best;
    });
  };
  const auto pass_on = [&](const Slots& s) {
    g.loop(3, [&](const Tensor& i) { s.g1(lookup(i)) += s.g(lookup(i)); });
  };
  const Tensor choosing = make_op(
      {.name = "choosing", .operands = {x}, .shape = x.shape(), .forward = running_max, .backprop = pass_on});
  const auto reverse = [](const Slots& s) {
    s.temp("flow") = s.g;
    s.temp("flow") = -s.temp("flow");
    s.g1 += s.temp("flow");
  };
  const Tensor reversing = unary_op("reversing", x, [](const Slots& s) { s.v = s.v1; }, reverse);
  for (const Tensor& y : {choosing, reversing})
    expect_error([&] { derivative(square(y), x, 2); }, "cannot be differentiated");
}

TEST_F(Derivatives, StopGradientHoldsAtEveryOrder) {
  const Tensor x = values("x", {3});
  const Tensor y = x * x * stop_gradient(x);
  EXPECT_THAT(evaluate(derivative(y, x, 2)), are({6}));
  EXPECT_THAT(evaluate(derivative(y, x, 3)), are({0}));
  const Tensor data = with_gradient(g.constant({2}));
  EXPECT_THAT(evaluate(grad(data * data * x, data)), are({12}));
}

TEST_F(Derivatives, APenaltyOnEachSampleMayBeAccumulated) {
  const Tensor w = drawn("w", {.input = {2}, .output = {3}});
  const Tensor data = g.input("data", {.batch = {Graph::size("n")}, .output = {2}});
  const Tensor x = with_gradient(data);
  const Tensor scores = tanh(matmul(w, x));
  const Tensor losses = cross_entropy(scores, argmax(data), {.reduction = Reduction::none});
  const Tensor loss = mean(losses) + mean(square(grad(sum(losses), x)));
  const std::vector<float> batch = formula("batch", 10);
  g.compile(grad_update(loss)).run({{data, batch}});
  const std::vector<float> whole = w.read_grad();

  const GradientAccumulator parts(loss);
  Routine add_part = g.compile(parts.add());
  add_part.run({{data, std::span(batch).first(4)}});
  add_part.run({{data, std::span(batch).subspan(4)}});
  g.compile(parts.finish()).run();
  EXPECT_THAT(w.read_grad(), are(whole));

  // The gradient of a mean changes with the batch's size, and a weight's is a sum over the batch.
  for (const Tensor& slope : {grad(mean(scores), x), grad(cross_entropy(scores, argmax(data)), x),
                              grad(square(sum(scores)), x), grad(mean(scores), w)})
    expect_error([&] { GradientAccumulator(mean(square(slope))).add(); }, "cannot be put together");
}

TEST_F(Derivatives, ForcesOnAGraphAreTheSameWithRoundedSizes) {
  const Tensor w = drawn("w", {.input = {3}, .output = {4}});
  const Tensor atoms = g.input("atoms", {.batch = {Graph::size("atoms")}, .output = {3}});
  const Tensor from = g.labels("from", {.batch = {Graph::size("bonds")}});
  const Tensor to = g.labels("to", from.shape());
  const Tensor x = with_gradient(atoms);
  const Tensor messages = cos(matmul(w, index_select(x, 0, from) - index_select(x, 0, to)));
  const Tensor energy = sum(softplus(segment_sum(messages, to, x.size(0))));
  const Tensor loss = mean(square(grad(energy, x)));

  const std::vector<float> places = formula("places", 33);
  const std::vector<int32_t> starts = formula_integers("starts", 19, 11);
  const std::vector<int32_t> ends = formula_integers("ends", 19, 11);
  const std::vector<Binding> bindings{{atoms, places}, {from, starts}, {to, ends}};
  g.compile({.backend = Backend::interpreter}, grad_update(loss)).run(bindings);
  const std::vector<float> wanted = w.read_grad();
  g.compile({.round_sizes = true}, grad_update(loss)).run(bindings);
  EXPECT_THAT(w.read_grad(), are(wanted));
}

TEST_F(Derivatives, DropoutKeepsItsMask) {
  const Tensor x = values("x", std::vector<float>(64, 1));
  const Tensor y = dropout(x * x, 0.5, Mode::train);
  const Tensor first = grad(sum(y), x);
  const Tensor loss = sum(first);
  Routine step = g.compile({.keep = {y, first}}, grad_update(loss));
  std::set<std::vector<float>> masks;
  for (int run = 0; run < 3; ++run) {
    step.run();
    std::vector<float> doubled = step.read(y);
    for (float& each : doubled) each *= 2;
    EXPECT_EQ(step.read(first), doubled);
    EXPECT_EQ(x.read_grad(), doubled);
    masks.insert(doubled);
  }
  EXPECT_EQ(masks.size(), 3);
}

TEST_F(Derivatives, StagedStateIsUpdatedOnceAndSeenAsItWas) {
  const Tensor x = values("x", {3});
  const Tensor factor = g.state("factor", {}, {.init = init::constant(2)});
  const Tensor y = unary_op("growing", x, [&](const Slots& s) {
    s.v = s.v1 * s.v1 * factor.value();
    factor.staged() = factor.value() + 1;
  });
  const Tensor first = grad(y, x);
  const Tensor loss = sum(first);
  Routine step = g.compile(grad_update(loss));
  for (const float seen : {2.0F, 3.0F}) {
    step.run();
    EXPECT_EQ(step.item(loss), 6 * seen);
    EXPECT_THAT(x.read_grad(), are({2 * seen}));
    EXPECT_EQ(factor.item(), seen + 1);
  }
}

TEST_F(Derivatives, AStagedValueIsAConstant) {
  const Tensor x = values("x", {3});
  const Tensor total = g.state("total", {.output = {1}}, {.init = init::constant(2)});
  const auto forward = [&](const Slots& s) {
    total.staged() += s.v1;
    s.temp("factor", x.shape()) = total.staged() * s.v1;
    s.v = s.temp("factor", x.shape()) * s.v1;
  };
  const Tensor y = make_op({.name = "growing", .operands = {x}, .shape = x.shape(), .forward = forward});
  EXPECT_THAT(evaluate(derivative(y, x, 2)), are({2 * (2 + 3)}));
}

TEST_F(Derivatives, JoinedStepsEqualSeparateOnes) {
  const Tensor w = drawn("w", {.output = {8}});
  const Tensor loss = sum(square(grad(sum(tanh(dropout(w, 0.25, Mode::train))), w)));
  const Code step = sequence({grad_update(loss), g.code("update", [&] { w.value() -= 0.1 * w.grad(); })});
  const std::vector<float> start = w.read();
  Routine single = g.compile(step);
  single.run();
  single.run();
  const std::vector<float> expected = w.read();
  w.write(start);
  g.random_step().fill(0);
  g.compile(step, step).run();
  EXPECT_THAT(w.read(), are(expected));
}

TEST_F(Derivatives, AValueOverwrittenInBetweenIsAnError) {
  const Tensor w = values("w", {3});
  const Tensor y = sin(w);
  const Tensor slope = grad(y, w);
  const Code update = g.code("update", [&] { w.value() += 1; });
  expect_error([&] { g.compile(y, update, slope); }, "needs the value that 'w'.*overwritten");
}

TEST_F(Derivatives, BatchNormIsDifferentiatedAsItIsFrozen) {
  const Tensor x = drawn("x", {.output = {2, 1}});
  const Tensor weight = values("weight", {3});
  const RunningStatistics running{g.state("mean", {.output = {1}}),
                                  g.state("variance", {.output = {1}}, {.init = init::constant(4)})};
  const Tensor y = sum(batch_norm(x, weight, {}, running, Mode::train));
  const Tensor before = grad(y, x);
  weight.freeze();
  const std::vector<float> numbers = x.read();
  EXPECT_THAT(evaluate(grad(y, weight)), are({(numbers[0] + numbers[1]) / 2}));
  EXPECT_THAT(evaluate(grad(y, x)), are({1.5, 1.5}));
  expect_error([&] { evaluate(before); }, "batch_norm.*frozen or unfrozen after grad");
}

TEST_F(Derivatives, ProductsAndMatrices) {
  const Tensor x = values("x", {2, 3});
  const Tensor a = pick(x, 0, 0);
  const Tensor b = pick(x, 0, 1);
  const Tensor y = stack({a * b, a * a * b, b}, 0);
  EXPECT_EQ(jacobian(y, x).dims(), (std::vector<int64_t>{3, 2}));
  EXPECT_THAT(evaluate(jacobian(y, x)), are({3, 2, 12, 4, 0, 1}));
  EXPECT_THAT(evaluate(vjp(y, x, values("u", {1, -1, 5}))), are({-9, 3}));
  const Tensor v = values("v", {1, -2});
  EXPECT_THAT(evaluate(jvp(y, x, v)), are({-1, 4, -2}));
  EXPECT_THAT(evaluate(hessian(sum(y), x)), are({6, 5, 5, 0}));
  EXPECT_THAT(evaluate(hvp(sum(y), x, v)), are({-4, 5}));

  const Tensors along{pick(v, 0, 0), pick(v, 0, 1)};
  EXPECT_THAT(evaluate(jvp(y, {a, b}, along)), are({-1, 4, -2}));
  EXPECT_THAT(evaluate(stack(hvp(sum(y), {a, b}, along), 0)), are({-4, 5}));
  for (const Tensor& result : {jvp(tanh(y / 9), x, v), hessian(sum(sin(y)), x)}) {
    const GradientCheck check = check_gradients(result);
    EXPECT_TRUE(check.passed) << check.message;
  }
}

TEST_F(Derivatives, MayBeTakenInsideAScan) {
  const Tensor stiffness = values("stiffness", {0.25});
  const auto descend = [&](const ScanStep& step) {
    const Tensor& q = step.carries[0];
    return ScanResult{.carries = {q - grad(stiffness * q * q, q)}};
  };
  const Tensor end = scan({values("start", {8})}, {}, descend, {.length = 3}).carries[0];
  EXPECT_THAT(evaluate(end), are({1}));
  const GradientCheck check = check_gradients(end);
  EXPECT_TRUE(check.passed) << check.message;
}

TEST_F(Derivatives, MistakesAreNamed) {
  const Tensor x = values("x", {1, 2});
  const Tensor data = g.input("data", x.shape());
  const Tensor y = x * data;
  expect_error([&] { grad(y, x); }, "must have one element");
  expect_error([&] { grad(sum(y), data); }, "'data'.*GradSpec::require");
  expect_error([&] { grad(sum(y), values("other", {1})); }, "not computed from 'other'");
  expect_error([&] { grad(argmax(y), x); }, "holds integers");
  expect_error([&] { vjp(y, x, values("short", {1})); }, "'short'.*needs the sizes");
  expect_error([&] { jvp(y, Tensors{x}, Tensors{}); }, "0 vectors for 1");
  expect_error([&] { jacobian(sum(x) * g.input("many", {.batch = {Graph::size("n")}}), x); }, "fixed number");
  expect_error([&] { grad(stop_gradient(sum(y)), x); }, "'stop_gradient.*has no gradient");
  const Tensor total = sum(y);
  expect_error([&] { g.code("inside", [&] { hvp(total, x, x); }); }, "made in assignment code");
}

// The same table as in tests/fixtures/derivatives.py.
std::vector<std::function<Tensor(const Tensor&, const Tensor&)>> smooth_functions() {
  using T = const Tensor&;
  return {
      [](T a, T b) { return a * b; },
      [](T a, T b) { return a / (2 + square(b)); },
      [](T a, T b) { return tanh(a) - b; },
      [](T a, T b) { return sin(a) * sigmoid(b); },
      [](T a, T b) { return gelu(a) + silu(b); },
      [](T a, T b) { return gelu_tanh(a * b); },
      [](T a, T b) { return pow(1 + square(a), cos(b)); },
      [](T a, T b) { return linear(a, b) / 2; },
      [](T a, T b) { return softmax(a) + log_softmax(b, 0); },
      [](T a, T b) { return layer_norm(a, pick(b, 0, 0), {}, {.epsilon = 0.5}); },
      [](T a, T b) { return logsumexp(a, {.axes = {1}, .keep_axes = true}) * b; },
      [](T a, T b) { return variance(a, {.axes = {0}, .keep_axes = true}) + softplus(b); },
      [](T a, T b) { return cumsum(a * b, 1) / 2; },
  };
}

TEST(RandomCompositions, MatchPyTorchToTheThirdOrder) {
  constexpr int compositions = 16;
  constexpr int64_t steps = 5;
  const Fixture fixture("derivatives.bin");
  const auto functions = smooth_functions();
  const Shape shape{.output = {4, 4}};
  const int64_t elements = shape.elements().number();
  for (int composition = 0; composition < compositions; ++composition) {
    const Graph g({.threads = 1});
    const std::string name = text("composition ", composition);
    Tensors inputs;
    for (int i = 0; i < 2; ++i) {
      inputs.push_back(g.param(text('x', i), OpenShape::exactly(shape)));
      inputs.back().write(formula(text(name, " x", i), elements));
    }
    Tensors values = inputs;
    const std::vector<int32_t> draws = formula_integers(name, 2 * steps, 1000);
    for (size_t i = 0; i < draws.size(); i += 2) {
      const auto& function = functions[static_cast<size_t>(draws[i]) % functions.size()];
      values.push_back(function(values.back(), values[static_cast<size_t>(draws[i + 1]) % values.size()]));
    }

    Tensors results{values.back() * inputs[0], inputs[1]};
    Tensors all;
    for (int order = 1; order <= 3; ++order) {
      const auto weighted = [&](size_t i) {
        return sum(results[i] * g.constant(shape, formula(text("weights ", order, ' ', i), elements)));
      };
      results = grad(weighted(0) + weighted(1), inputs);
      all.insert(all.end(), results.begin(), results.end());
    }
    Routine routine = g.compile({.keep = all}, all.back());
    routine.run();
    for (size_t i = 0; i < all.size(); ++i) {
      const std::string key = text(name, ": order ", i / 2 + 1, " of x", i % 2);
      EXPECT_TRUE(fixture[key].matches(routine.read(all[i]))) << key;
    }
  }
}

}  // namespace
}  // namespace graft::test
