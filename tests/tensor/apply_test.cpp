// Gradients through a function's call.
#include "framework/tensor/grad.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class Apply : public OnEachBackend {
 protected:
  Function defined(const Function::Body& body) const { return g.function("f", {x, x}).define(body); }

  // It gives what a call gives, and has right first and second derivatives.
  void expect_as_called(const Function& f) const {
    const Tensor called = g.state(text("called", g.stored().size()), x.shape());
    run([&] { f(x, called); });
    const Tensor applied = f.apply({x});
    EXPECT_THAT(evaluate(applied), are_near(called.read()));
    EXPECT_TRUE(gradients_are_right(applied));
    EXPECT_TRUE(gradients_are_right(grad(sum(square(applied)), x)));
  }

  Tensor x = param("x", {0.5, -1, 2});
  Tensor w = random_param("w", {.output = {3, 3}});
};
INSTANTIATE_ON_EACH_BACKEND(Apply);

TEST_P(Apply, GivesGradientsToArgumentsAndCaptures) {
  const Tensor scale = param("scale", 3);
  const Function f = defined([&](const Parameters& p) { p[1] = scale.value() * p[0] * p[0]; });
  Routine routine = g.compile(grad_update(sum(f.apply({f.apply({x})}))));
  routine.run();
  EXPECT_EQ(x.read_grad(), (Floats{13.5, -108, 864}));  // Of 27 x^4.
  EXPECT_EQ(scale.read_grad(), (Floats{27 * 17.0625}));
}

TEST_P(Apply, FollowsValuesThatAreOverwritten) {
  expect_as_called(defined([&](const Parameters& p) {
    const Tensor local = g.local("local", x.shape());
    local.value().by("ij,j->i") += w.value() * p[0];
    p[1] = sin(local.value());
    p[1] *= p[0];
    p[1](0) = p[1](2) * local.value()(1);
    p[1].max_with(0.1 * local.value());
    local.value().reset().by("ij->i").max_with(w);
    p[1] /= 2 + exp(local.value());
    const Index i = iterate(3);
    p[1](i) = p[1](i - 1) * p[0](i);
    p[1] -= p[1] * p[1];
  }));
}

TEST_P(Apply, GoesThroughTensorsAndOtherFunctions) {
  const Function layer = defined(
      [&](const Parameters& p) { p[1] += cumsum(softmax(layer_norm(linear(p.tensor(0), w), x, x)), 0); });
  const Function twice = g.function("twice", {layer, x, x}).define([&](const Parameters& p) {
    const Tensor between = g.local("between", x.shape());
    p.function(0)(p.tensor(1), between);
    p.function(0)(tanh(between), p.tensor(2));
  });
  expect_as_called(defined([&](const Parameters& p) { twice(layer, p.tensor(0), p.tensor(1)); }));
  EXPECT_TRUE(gradients_are_right(twice.apply({layer, x})));
}

TEST_P(Apply, KeepsTheBackpropOfTheBodysOperators) {
  const Function f = defined([](const Parameters& p) {
    const Tensor rounded = unary_op(
        "straight_through", p.tensor(0), [](const Slots& s) { s.v = floor(s.v1); },
        [](const Slots& s) { s.g1 += s.g; });
    p[1] = 10 * rounded + stop_gradient(p.tensor(0));
  });
  EXPECT_EQ(evaluate(f.apply({x})), (Floats{0.5, -11, 22}));
  EXPECT_EQ(evaluate(grad(sum(f.apply({x})), x)), (Floats{10, 10, 10}));
}

TEST_P(Apply, NarrowsOnlyTheResultOfAStatement) {
  const auto applied = [&](ElementType type, const Function::Body& body) {
    return g.function("f", {x, cast(x, type)}).define(body).apply({x});
  };
  const Tensor scaled = applied(ElementType::i8, [](const Parameters& p) {
    p[1] = 10;
    p[1] *= p[0];
  });
  EXPECT_EQ(evaluate(scaled), (Floats{5, -10, 20}));
  const Tensor halved_in_part = applied(ElementType::i32, [](const Parameters& p) {
    p[1] = 16777217;
    p[1](0) *= 0.5;
    p[1] -= 16777216;
  });
  EXPECT_EQ(evaluate(halved_in_part), (Floats{-8388608, 1, 1}));
  const Tensor small_times_large = applied(ElementType::f16, [](const Parameters& p) {
    p[1] = 1.0 / 1024;
    p[1] *= p[0] * 1024 * 1024;
  });
  EXPECT_EQ(evaluate(small_times_large), (Floats{512, -1024, 2048}));
}

TEST_P(Apply, KeepsAllDigitsOfAnI64) {
  constexpr int64_t large = (int64_t{1} << 60) + 1;
  const Function f = g.function("f", {x, cast(x, ElementType::i64)}).define([&](const Parameters& p) {
    p[1] = large;
    p[1](0) = large + 2;
    p[1] -= large;
  });
  EXPECT_EQ(evaluate(f.apply({x})), (Floats{2, 0, 0}));
}

TEST_P(Apply, FindsTheWinnersOfANarrowMaximum) {
  const Function f = g.function("f", {x, cast(x, ElementType::bf16)}).define([](const Parameters& p) {
    p[1].reset().max_with(p[0] * 0.3);
    p[1].min_with(p[0] * 0.1);
  });
  EXPECT_THAT(evaluate(grad(sum(f.apply({x})), x)), are_near({0.1, 0.3, 0.1}));
}

TEST_P(Apply, FaultyBackpropMattersOnlyWhereItIsUsed) {
  const Function f = defined([](const Parameters& p) {
    p[1] = unary_op(
        "faulty", p.tensor(0), [](const Slots& s) { s.v = s.v1; }, [](const Slots& s) { s.g1 = s.g; });
  });
  const Tensor called = g.state("called", x.shape());
  run([&] { f(x, called); });
  EXPECT_EQ(called.read(), x.read());
  EXPECT_REFUSED(g.compile(grad_update(sum(f.apply({x})))), "only adds to an operand's gradient");
  EXPECT_REFUSED(grad(sum(f.apply({x})), x), "only adds to an operand's gradient");
}

TEST_P(Apply, NamesWhatItCannotGoThrough) {
  const auto applied = [&](const Function::Body& body) { defined(body).apply({x}); };
  const Tensor total = state("total", 0);
  EXPECT_REFUSED(applied([](const Parameters& p) { p[0] = 1; }), "it writes 'x'");
  EXPECT_REFUSED(applied([&](const Parameters& p) { total.value() += p[0]; }), "it writes 'total'");
  EXPECT_REFUSED(applied([&](const Parameters& p) { p[1] = x.grad(); }), "it uses the gradient of 'x'");
  EXPECT_REFUSED(applied([&](const Parameters& p) { g.loop(2, [&](const Tensor&) { p[1] += 1; }); }),
                 "use scan for a loop");
  EXPECT_REFUSED(applied([](const Parameters& p) { p[1] = dropout(p.tensor(0), 0.5, Mode::train); }),
                 "it draws random numbers");
  EXPECT_REFUSED(applied([](const Parameters& p) { p[1] = random_uniform(p[0], "noise"); }),
                 "it draws random numbers");
  EXPECT_REFUSED(applied([](const Parameters& p) { p[1](0) *= p[0]; }), "several values into one element");
  const auto includes_twice = [&](const Parameters& p) {
    const Code step = g.code("step", [&] { p[1] += p.tensor(1) + p.tensor(0); });
    step.include();
    step.include();
  };
  EXPECT_REFUSED(applied(includes_twice), "make that code a function");
  const Function again = g.function("again", {x, x});
  EXPECT_REFUSED(again.apply({x}), "has no body");
  again.define([&](const Parameters& p) { again(p.tensor(0), p.tensor(1)); });
  EXPECT_REFUSED(again.apply({x}), "it is recursive");
  EXPECT_REFUSED(again.apply({x, x}), "takes 1 arguments before its result, but got 2");
  EXPECT_REFUSED(g.function("none", {}).apply({}), "needs a tensor as its last parameter");
}

}  // namespace
}  // namespace graft::test
