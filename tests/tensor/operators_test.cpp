// Operators as users write them.
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(UserOperators);
using DerivedBackprop = WithGraph;

Tensor product(const std::string& logic, const Tensor& a, const Tensor& b) {
  return make_op({.name = "product",
                  .operands = {a, b},
                  .logic = logic,
                  .forward = [](Slots s) { s.v += s.v1 * s.v2; },
                  .backprop =
                      [](Slots s) {
                        s.g1 += s.g * s.v2;
                        s.g2 += s.g * s.v1;
                      }});
}

TEST_P(UserOperators, TheSameSlotsServeEveryLogic) {
  const Tensor w = g.param("w", {.input = {2}, .output = {2}}, init::values({1, 2, 3, 4}));
  const Tensor x = param("x", {10, 100});
  EXPECT_EQ(evaluate(product(".", x, x)), (Floats{100, 10000}));
  EXPECT_EQ(evaluate(product("@", w, x)), (Floats{210, 430}));
  EXPECT_EQ(evaluate(product("oi,o->i", w, x)), (Floats{310, 420}));
  EXPECT_TRUE(gradients_are_right(product(".", w, unsqueeze(x, 1))));
  for (const char* logic : {"@", "oi,o->i"}) EXPECT_TRUE(gradients_are_right(product(logic, w, x))) << logic;
  g.compile(grad_update(sum(product("@", w, x)))).run();
  EXPECT_EQ(w.read_grad(), (Floats{10, 100, 10, 100}));
  EXPECT_EQ(x.read_grad(), (Floats{4, 6}));
}

TEST_P(UserOperators, TakeAnyNumberOfOperands) {
  const Tensor none = make_op(g, {.name = "seven", .shape = Shape{}, .forward = [](Slots s) { s.v = 7; }});
  std::vector<Tensor> five{none};
  for (int i = 2; i <= 5; ++i) five.push_back(param(text('p', i), {1.0 * i, 1}));
  const Tensor all =
      pointwise_op("all", five, [](Slots s) { s.v = s.v1 * s.v2 * s.v3 * s.value(4) + s.value(5); });
  Routine routine = g.compile(all, grad_update(sum(all)));
  routine.run();
  EXPECT_EQ(routine.read(all), (Floats{173, 8}));
  EXPECT_EQ(five[3].read_grad(), (Floats{42, 7}));
}

TEST_P(UserOperators, AStatementOnAGradientThatDoesNotExistDisappears) {
  const Tensor w = param("w", {1, 2});
  const Tensor frozen = param("frozen", {5, 6});
  const Tensor loss = sum(product(".", product(".", w, g.constant({3, 4})), frozen) + stop_gradient(w));
  frozen.freeze();
  Routine routine = g.compile(grad_update(loss));
  routine.run();
  EXPECT_EQ(w.read_grad(), (Floats{15, 24}));
  EXPECT_THAT(routine.code(), testing::Not(testing::ContainsRegex("(constant|frozen)\\.grad")));
  EXPECT_REFUSED(frozen.grad(), "has no gradient: it is frozen");
}

TEST_P(UserOperators, NoNanLeaksFromABranchThatIsNotTaken) {
  const Tensor x = param("x", {0, 4});
  const Tensor written =
      unary_op("root", x, [](Slots s) { s.v = sqrt(s.v1); }, [](Slots s) { s.g1 += s.g * 0.5 / s.v; });
  const Tensor derived = unary_op("root", x, [](Slots s) { s.v = sqrt(s.v1); });
  const Tensor accumulated =
      binary_op("times", x, g.constant({infinity, 0.25}), [](Slots s) { s.v += s.v1 * s.v2; });
  for (const Tensor& branch : {written, derived, accumulated}) {
    g.compile(grad_update(sum(where(x > 0, branch, 0)))).run();
    EXPECT_THAT(x.read_grad(), are_near({0, 0.25}));
  }
}

TEST_P(UserOperators, TheGradSpecDecidesWhetherThereIsAGradient) {
  const Tensor x = g.input("x", {.output = {2}}, GradSpec::require);
  const Tensor plain = g.constant({1, 2});
  const auto copy = [](const Tensor& t, GradSpec grad) {
    return make_op({.name = "copy", .operands = {t}, .grad = grad, .forward = [](Slots s) { s.v = s.v1; }});
  };
  EXPECT_FALSE(copy(plain, GradSpec::if_needed).has_grad());
  EXPECT_FALSE(copy(x, GradSpec::prohibit).has_grad());
  const Tensor required = copy(plain, GradSpec::require);
  Routine routine =
      g.compile({.keep = {required}}, grad_update(sum(copy(x, GradSpec::if_needed) * required)));
  routine.run({{x, Floats{3, 4}}});
  EXPECT_EQ(routine.read_grad(x), (Floats{1, 2}));
  EXPECT_EQ(routine.read_grad(required), (Floats{3, 4}));
  run([&] { EXPECT_FALSE(relu(x).has_grad()); });
  EXPECT_REFUSED(backprop(plain), "has no gradient: it depends on no parameter");
}

TEST_P(UserOperators, MistakesAreRefusedByName) {
  const Tensor x = param("x", {1, 2});
  const Tensor other = state("other", {1, 2});
  const OpCode copy = [](Slots s) { s.v = s.v1; };
  const auto op = [&](const OpCode& forward, const OpCode& backprop = {}) {
    unary_op("op", x, forward, backprop);
  };
  EXPECT_REFUSED(op([&](Slots s) { s.v = s.v1 * other; }), "slots are mixed with 'other'");
  EXPECT_REFUSED(op([](Slots s) { s.v.by("T") = s.v1; }), "so they take no logic");
  EXPECT_REFUSED(op([](Slots s) { s.v = s.v1(0); }), "already has its operator's projection");
  EXPECT_REFUSED(op([](Slots s) { s.v = s.v2; }), "the operator has no such operand");
  EXPECT_REFUSED(op([](Slots s) { s.v1 = 0; }), "an operator writes only its result");
  EXPECT_REFUSED(op([](Slots) {}), "its forward code never writes the result");
  EXPECT_REFUSED(op([](Slots s) { s.g1 += s.v = 1; }), "its forward code writes a gradient");
  EXPECT_REFUSED(op([&](Slots) { g.lazy([] {}); }), "an operator's code cannot be lazy");
  EXPECT_REFUSED(op(copy, [](Slots s) { s.g1 = s.g; }), "only adds to an operand's gradient");
  EXPECT_REFUSED(op(copy, [](Slots s) { s.g1.reset() += s.g; }), "only adds to an operand's gradient");
  EXPECT_REFUSED(op({}), "it has no forward code");
  EXPECT_REFUSED(make_op({.name = "op", .operands = {x}, .projections = {{}, {}}, .forward = copy}),
                 "explicit projections need a shape");
  EXPECT_REFUSED(make_op({.name = "op", .operands = {x}, .logic = "T", .shape = Shape{}, .forward = copy}),
                 "both a shape and a logic");
  std::optional<Place> escaped;
  op([&](Slots s) { s.v = escaped.emplace(s.v1); });
  EXPECT_REFUSED(run([&] { other.value() = *escaped; }), "a slot is used outside its operator's code");
}

TEST_F(DerivedBackprop, IsRightForEveryScalarOperation) {
  const Tensor a = param("a", {{0.3, 0.8, 1.7}, {0.5, 1.1, 0.9}});
  const Tensor b = param("b", {0.6, -1.2, 1.4});
  using Formula = Expr (*)(const Expr&, const Expr&);
  const std::vector<Formula> formulas{
      [](const Expr& x, const Expr& y) { return -x * y + x / y - identity(y); },
      [](const Expr& x, const Expr& y) { return abs(y) * sqrt(x) + relu(y) + sign(y) * floor(x); },
      [](const Expr& x, const Expr& y) { return exp(x * y) + expm1(y) + log(x) + log1p(x); },
      [](const Expr& x, const Expr& y) { return tanh(x) * sigmoid(y) + erf(y) + sin(x) * cos(y); },
      [](const Expr& x, const Expr& y) { return pow(x, y) + max(x, y) + 2 * min(x, y); },
      [](const Expr& x, const Expr& y) {
        return relu_gate(y, x) + select(x < y, x * x, y) + nonzero_mul(x, y);
      },
      [](const Expr& x, const Expr& y) { return first(x, y) + 3 * second(x, y); }};
  for (const Formula formula : formulas)
    EXPECT_TRUE(gradients_are_right(binary_op("formula", a, b, [&](Slots s) { s.v = formula(s.v1, s.v2); })));
}

TEST_F(DerivedBackprop, FollowsTemporariesReductionsAndCapturedParameters) {
  const Tensor x = random_param("x", {.output = {3, 4}});
  const Tensor temperature = param("temperature", 0.7);
  const auto softmax = [&](Slots s) {
    const Index i = iterate(3);
    const Place top = s.temp("top", {.output = {3}})(i);
    const Place total = s.temp("total", {.output = {3}})(i);
    top.max_with(s.v1(i));
    total += exp((s.v1(i) - top) / temperature);
    s.v(i) = exp((s.v1(i) - top) / temperature) / total;
  };
  EXPECT_TRUE(gradients_are_right(
      make_op({.name = "softmax", .operands = {x}, .shape = x.shape(), .forward = softmax})));
}

TEST_F(DerivedBackprop, SkipsWhatPaddingSkips) {
  const Index o = iterate(3);
  const Index k = iterate(3);
  EXPECT_TRUE(gradients_are_right(
      make_op({.name = "window",
               .operands = {random_param("x", {.output = {5}}), random_param("w", {.output = {3}})},
               .shape = Shape{.output = {3}},
               .projections = {{o}, {2 * o + k - 1}, {k}},
               .forward = [](Slots s) { s.v -= sin(s.v1) + s.v2; }})));
}

TEST_F(DerivedBackprop, SaysWhatItCannotDerive) {
  const Tensor x = param("x", {1, 2});
  EXPECT_REFUSED(unary_op("op", x, [](Slots s) { s.v = sin(s.v = s.v1); }), "overwrites a value: write it");
  EXPECT_REFUSED(unary_op("op", x, [](Slots s) { s.v *= s.v1; }),
                 "with other than add, subtract, max or min");
  EXPECT_REFUSED(unary_op("op", x, [&](Slots s) { g.loop(2, [&](const Tensor&) { s.v += s.v1; }); }),
                 "has a loop");
}

TEST_F(DerivedBackprop, CheckGradientsFindsAWrongOneAndChangesNothing) {
  const Tensor x = param("x", {1, 2});
  const Tensor wrong =
      unary_op("square", x, [](Slots s) { s.v = s.v1 * s.v1; }, [](Slots s) { s.g1 += s.g * s.v1; });
  const GradientCheck check = check_gradients(wrong);
  EXPECT_FALSE(check);
  EXPECT_THAT(check.message, testing::HasSubstr("of 'x'"));
  EXPECT_EQ(x.read_grad(), (Floats{0, 0}));
  EXPECT_TRUE(is_fwd_root(wrong) && is_backprop_root(wrong));
  EXPECT_REFUSED(check_gradients(stop_gradient(x)), "has no gradient to check");
}

}  // namespace
}  // namespace graft::test
