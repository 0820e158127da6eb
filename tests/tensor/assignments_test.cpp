// Accumulators, scalar operations, operands, logics and inline state.
#include <cmath>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Assignments);

template <class Left, class Right>
concept CanAssign = requires(Left left, Right right) { std::move(left) = right; };
template <class Left>
concept CanAddTo = requires(Left left) { std::move(left) += 1; };
template <class Operand>
concept CanMerge = requires(Operand operand) { merge(operand); };
template <class Operand>
concept HasGrad = requires(Operand operand) { operand.grad(); };

static_assert(CanAssign<Place, Expr> && CanAssign<Place, Merged> && CanAddTo<Place>);
static_assert(CanAssign<Target, Place> && !CanAssign<Target, Target>);
static_assert(!CanAssign<Merged, Expr> && !CanAssign<Merged, Merged> && !CanAddTo<Merged>);
static_assert(!CanAssign<Expr, Expr> && !CanAssign<Tensor, Tensor> && !CanAddTo<Expr> && !CanAddTo<Tensor>);
static_assert(CanMerge<Place> && !CanMerge<Merged> && !CanMerge<Expr>);
static_assert(HasGrad<Tensor> && !HasGrad<Expr> && !HasGrad<Place> && !HasGrad<Merged>);
static_assert(!std::convertible_to<decltype(graft::state("m")), Expr>, "inline state is for left sides");

TEST_P(Assignments, EachAccumulatorJoinsWithAndWithoutAReset) {
  struct Case {
    Place (Target::*accumulate)(const RightSide&) const;
    Floats joined;
    Floats after_reset;
  };
  const Tensor right = g.constant({2, 3});
  const Tensor left = state("left", {0, 0});
  for (const Case& each : std::vector<Case>{{&Target::operator+=, {6, 2}, {2, 3}},
                                            {&Target::operator-=, {2, -4}, {-2, -3}},
                                            {&Target::operator*=, {8, -3}, {2, 3}},
                                            {&Target::operator/=, {2, -1.F / 3}, {0.5, 1.F / 3}},
                                            {&Target::raise_to, {16, -1}, {1, 1}},
                                            {&Target::gate, {2, 0}, {2, 3}},
                                            {&Target::max_with, {4, 3}, {2, 3}},
                                            {&Target::min_with, {2, -1}, {2, 3}}}) {
    left.write({4, -1});
    run([&] { (left.value().*each.accumulate)(right); });
    EXPECT_THAT(left.read(), are_near(each.joined));
    left.write({4, -1});
    run([&] { (left.value().reset().*each.accumulate)(right); });
    EXPECT_THAT(left.read(), are_near(each.after_reset));
  }
}

TEST_P(Assignments, AReductionOverNothingLeavesTheNeutralValue) {
  const Tensor none = g.state("none", {.output = {0}});
  const Tensor out = state("out", {7, 7, 7, 7, 7, 7});
  run([&] {
    out.value()(0).reset() += none;
    out.value()(1).reset() -= none;
    out.value()(2).reset() *= none;
    out.value()(3).reset() /= none;
    out.value()(4).reset().max_with(none);
    out.value()(5).reset().min_with(none);
  });
  EXPECT_EQ(out.read(), (Floats{0, 0, 1, 1, -infinity, infinity}));
}

TEST_P(Assignments, ScalarOperationsComputeWhatTheirNamesSay) {
  constexpr double x = 0.5;
  const Expr a = state("a", x);
  const Expr b = state("b", -2);
  const std::vector<std::pair<Expr, double>> cases{{a + b, -1.5},
                                                   {a - b, 2.5},
                                                   {a * b, -1},
                                                   {a / b, -0.25},
                                                   {-a, -x},
                                                   {pow(a, b), 4},
                                                   {relu_gate(a, b), -2},
                                                   {relu_gate(b, a), 0},
                                                   {first(a, b), x},
                                                   {second(a, b), -2},
                                                   {identity(b), -2},
                                                   {relu(b), 0},
                                                   {abs(b), 2},
                                                   {sign(b), -1},
                                                   {floor(-a), -1},
                                                   {exp(a), std::exp(x)},
                                                   {log(a), std::log(x)},
                                                   {sqrt(a), std::sqrt(x)},
                                                   {erf(a), std::erf(x)},
                                                   {sin(a), std::sin(x)},
                                                   {tanh(a), std::tanh(x)},
                                                   {cos(a), std::cos(x)},
                                                   {a < b, 0},
                                                   {expm1(a), std::expm1(x)},
                                                   {b <= a, 1},
                                                   {a > b, 1},
                                                   {log1p(a), std::log1p(x)},
                                                   {b >= a, 0},
                                                   {a == b, 0},
                                                   {a != b, 1},
                                                   {max(a, b), x},
                                                   {min(a, b), -2},
                                                   {sigmoid(a), 1 / (1 + std::exp(-x))},
                                                   {is_finite(a / 0), 0},
                                                   {select(b, a, log(b)), x},
                                                   {nonzero_mul(relu(b), log(b)), 0}};
  const Tensor out = g.state("out", {.output = {cases.size()}});
  run([&] {
    for (size_t i = 0; i < cases.size(); ++i) out.value()(i) = cases[i].first;
  });
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_NEAR(out.floats()[i], cases[i].second, 1e-6) << "case " << i;
}

TEST_P(Assignments, NanPassesThroughReluMaxAndMin) {
  const Tensor x = state("x", {1, std::nan(""), 2});
  const Tensor out = state("out", {0, 0, 0, 0});
  run([&] {
    out.value()(0) = relu(x.value()(1));
    out.value()(1) = min(0, max(x.value()(1), 3));
    out.value()(2).max_with(x);
    out.value()(3).min_with(x);
  });
  EXPECT_THAT(out.read(), testing::Each(testing::IsNan()));
}

TEST_P(Assignments, TheRightSideIsReadBeforeTheLeftIsResetOrWritten) {
  const Tensor x = state("x", {1, 2, 3});
  const Tensor square = state("square", {{1, 2}, {3, 4}});
  run([&] {
    const Index i = iterate(3);
    x.value()(i) = x.value()(2 - i);
    x.value().reset() += 2 * x.value();
    square.value().by("ij->ji") = square;
  });
  EXPECT_EQ(x.read(), (Floats{6, 4, 2}));
  EXPECT_EQ(square.read(), (Floats{1, 3, 2, 4}));
}

TEST_P(Assignments, LogicsGiveTheProjections) {
  const Tensor a = g.constant({{1, 2, 3}, {4, 5, 6}}, {.input = {"in"}, .output = {"out"}});
  const Tensor x = g.constant({1, 0, -1});
  const Tensor composed = g.state("composed", {.output = {2}});
  const Tensor transposed = g.state("transposed", {.input = {2}, .output = {3}});
  const Tensor columns = g.state("columns", {.output = {3}});
  const Tensor total = g.scalar("total");
  run([&] {
    composed.value().by("@") += a.value() * x;
    transposed.value().by("T") = a;
    columns.value().by("i->o; i => i").max_with(a.value() + x);
    total.value().by(".") += a;
  });
  EXPECT_EQ(composed.read(), (Floats{-2, -2}));
  EXPECT_EQ(transposed.read(), (Floats{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(columns.read(), (Floats{5, 5, 5}));
  EXPECT_EQ(total.item(), 21);
}

TEST_P(Assignments, OperandsAreGradientsNumbersLiteralsTensorExpressionsAndNestedCode) {
  const Tensor w = param("w", {1, 2});
  const Tensor inner = state("inner", {0, 0});
  const Tensor out = state("out", {0, 0});
  run([&] {
    w.grad() = g.constant({10, 20});
    out.value() = w.grad() + g.number(100) + relu(w * w - 2);
    out.value() += g.code("nested", [&] { inner.value() = 1000 * w.value(); }).result();
    out.value() += inner.value() *= 10;
  });
  EXPECT_EQ(out.read(), (Floats{11110, 22122}));
  EXPECT_REFUSED(run([&] { Code().result(); }), "code without an assignment has no left side");
}

TEST_P(Assignments, ATensorIsComputedOnceAndKeepsItsValueWhenAnOperandIsAssignedTo) {
  const Tensor x = state("x", 1);
  const Tensor doubled = x * 2;
  const Tensor out = state("out", {0, 0, 0});
  run([&] {
    x.value() = 3;
    out.value()(0) = doubled;
    x.value() = 5;
    out.value()(1) = doubled;
    doubled.value() += 1;
    out.value()(2) = doubled;
  });
  EXPECT_EQ(out.read(), (Floats{6, 6, 7}));
}

TEST_P(Assignments, InlineStateIsShapedByItsStatementAndNamedAfterTheParameterThatItServes) {
  const Tensor w = param("w", {{1, 2}, {3, 4}});
  const Tensor rate = g.scalar("rate", 0.5);
  Routine step = g.compile(g.code("step", [&] {
    const Place momentum = graft::state("momentum") += rate.value() * w;
    w.value() -= momentum;
  }));
  step.run();
  step.run({{rate, 1}});
  const Tensor momentum = g.find("w.momentum");
  EXPECT_EQ(momentum.shape(), w.shape());
  EXPECT_FALSE(momentum.has_grad());
  EXPECT_EQ(momentum.read(), (Floats{1, 2, 3, 4}));
  EXPECT_EQ(w.read(), (Floats{-0.5, -1, -1.5, -2}));
  EXPECT_REFUSED(run([&] { graft::state("momentum") += w; }), "the name 'w.momentum' is declared twice");
  EXPECT_REFUSED(run([&] { graft::state("count") += 1; }), "needs a tensor on its right side");
}

TEST_P(Assignments, IntegersTruncateAndAreCopiedAndCountedExactly) {
  const Tensor big = g.symbol("big", (1 << 30) + 1);
  const Tensor out = g.state("out", {.output = {3}}, {.type = ElementType::i32});
  run([&] {
    big.value() += 2;
    out.value()(0) = big;
    out.value()(1) = -2.7;
    out.value()(2) = 1e30;
  });
  EXPECT_THAT(out.integers(), testing::ElementsAre((1 << 30) + 3, -2, std::numeric_limits<int32_t>::max()));
}

TEST_P(Assignments, MistakesAreRefusedByName) {
  const Tensor x = g.input("x", {.output = {2}});
  const Tensor many = state("many", {1, 2});
  const Tensor one = state("one", 1);
  const char* collide = "its indices may collide, which set, power and relu-gate do not allow";
  EXPECT_REFUSED(run([&] { one.value() = many; }), collide);
  EXPECT_REFUSED(run([&] { one.value().raise_to(many); }), collide);
  EXPECT_REFUSED(run([&] { one.value().gate(many); }), collide);
  EXPECT_REFUSED(run([&] { one.value().reset() = 1; }), "a reset needs an accumulator other than set");
  EXPECT_REFUSED(run([&] { x.value() = 1; }), "an input is the caller's memory");
  EXPECT_REFUSED(run([&] { g.constant(1).value() = 1; }), "a constant cannot be assigned to");
  EXPECT_REFUSED(run([&] { one.value().by("@") += many; }), "the logic takes 2 operands, but got 1");
  EXPECT_REFUSED(run([&] { many.value() = g.constant({1, 2, 3}); }), "'many' (2) do not match");
  EXPECT_REFUSED(one.value() = 1, "statements belong in the body of Graph::code");
  EXPECT_REFUSED(x.grad(), "has no gradient");
  EXPECT_REFUSED(g.constant({{1, 2}, {3}}), "a literal's lists differ in shape: [2] and [1]");
  EXPECT_REFUSED(g.constant({1, 2}, {.output = {"a", "b"}}), "has 1 axes, but 2 labels");
  Expr doubling = one;
  const auto grow = [&] {
    for (int i = 0; i < 20; ++i) doubling = doubling + doubling;
  };
  EXPECT_REFUSED(grow(), "more than 2000 terms");
}

}  // namespace
}  // namespace graft::test
