// Operators on integers that f32 cannot tell apart.
#include <cmath>
#include <limits>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

constexpr int32_t big = 20'000'001;  // f32 rounds it to 20,000,000.
constexpr int32_t highest = std::numeric_limits<int32_t>::max();
constexpr int32_t lowest = std::numeric_limits<int32_t>::min();

class IntegerOperators : public OnEachBackend {
 protected:
  Tensor integers(const Integers& values) const { return g.constant({.output = {values.size()}}, values); }

  // Throws unless the tensor is i32.
  Integers computed(const Tensor& t) const {
    Routine routine = g.compile(t);
    routine.run();
    const auto values = routine.integers(t);
    return {values.begin(), values.end()};
  }
};
INSTANTIATE_ON_EACH_BACKEND(IntegerOperators);

TEST_P(IntegerOperators, ComparisonsTellNeighboursApart) {
  const Tensor a = integers({big - 1, big, big, highest, lowest});
  const Tensor b = integers({big, big, big - 1, lowest, highest});
  EXPECT_EQ(evaluate(equal(a, b)), (Floats{0, 1, 0, 0, 0}));
  EXPECT_EQ(evaluate(not_equal(a, b)), (Floats{1, 0, 1, 1, 1}));
  EXPECT_EQ(evaluate(a < b), (Floats{1, 0, 0, 0, 1}));
  EXPECT_EQ(evaluate(a <= b), (Floats{1, 1, 0, 0, 1}));
  EXPECT_EQ(evaluate(a > b), (Floats{0, 0, 1, 1, 0}));
  EXPECT_EQ(evaluate(a >= b), (Floats{0, 1, 1, 1, 0}));
  EXPECT_EQ(evaluate(equal(a, big)), (Floats{0, 1, 1, 0, 0}));
  EXPECT_EQ(evaluate(equal(a, double{big})), (Floats{0, 1, 1, 0, 0}));
  EXPECT_EQ(evaluate(equal(integers({1 << 24, (1 << 24) + 1}), 1 << 24)), (Floats{1, 0}));
  EXPECT_EQ(evaluate(mean(equal(a, b))), Floats{0.2F});
}

TEST_P(IntegerOperators, ArithmeticIsExact) {
  const Tensor a = integers({big, -big});
  EXPECT_EQ(computed(a + 2), (Integers{big + 2, 2 - big}));
  EXPECT_EQ(computed(2 - a), (Integers{2 - big, big + 2}));
  EXPECT_EQ(computed(3 * a + a), (Integers{4 * big, -4 * big}));
  EXPECT_EQ(computed(-a), (Integers{-big, big}));
  EXPECT_EQ(computed(abs(a)), (Integers{big, big}));
  EXPECT_EQ(computed(sign(a)), (Integers{1, -1}));
  EXPECT_EQ(computed(floor(a)), (Integers{big, -big}));
  EXPECT_EQ(computed(relu(a)), (Integers{big, 0}));
  EXPECT_EQ(computed(maximum(a, big - 1)), (Integers{big, big - 1}));
  EXPECT_EQ(computed(minimum(a, -a)), (Integers{-big, -big}));
  EXPECT_EQ(computed(clamp(a, 2 - big, infinity)), (Integers{big, 2 - big}));
  EXPECT_EQ(computed(where(a > 0, a, big + 2)), (Integers{big, big + 2}));
  EXPECT_EQ(computed(square(integers({46'339}))), Integers{46'339 * 46'339});
  EXPECT_EQ(computed(pow(integers({3, -2}), integers({19, 31}))), (Integers{1'162'261'467, lowest}));
  EXPECT_EQ(computed(pow(integers({1'001}), 3)), Integers{1'003'003'001});
}

TEST_P(IntegerOperators, ResultsServeAsIndices) {
  const Tensor table = g.constant({{10}, {20}, {30}});
  const Tensor ids = integers({1, 0});
  EXPECT_EQ(evaluate(embedding(table, ids + 1)), (Floats{30, 20}));
  EXPECT_EQ(evaluate(embedding(table, where(g.constant({1, 0}), ids, ids))), (Floats{20, 10}));
  EXPECT_EQ(evaluate(one_hot(1 - ids, 2)), (Floats{1, 0, 0, 1}));
}

TEST_P(IntegerOperators, ComparisonsCountAsIntegersBesideIntegers) {
  const Tensor ids = integers({big, -100});
  const Tensor is_kept = reshape(not_equal(ids, -100), {2});
  EXPECT_EQ(is_kept.type(), ElementType::f32);
  EXPECT_EQ(computed(ids * is_kept), (Integers{big, 0}));
  EXPECT_EQ(computed(ids + (1 - is_kept)), (Integers{big, -99}));
  EXPECT_EQ(evaluate(integers({3, 3}) * (is_kept * 0.5)), (Floats{1.5, 0}));
}

TEST_P(IntegerOperators, AFloatOrADivisionMakesFloats) {
  const Tensor a = integers({3, 100'000});
  for (const Tensor& t : {a * 2.0, 2.0 + a, a + g.number(1), a / 2, a / a, pow(a, -1), pow(2, a), sqrt(a),
                          clamp(a, 0.5, 4), where(a, 1, 0), where(a, a, 0.5), a + 3e9})
    EXPECT_EQ(t.type(), ElementType::f32) << t.name();
  EXPECT_EQ(evaluate(a / 2), (Floats{1.5, 50'000}));
  EXPECT_EQ(evaluate(a * 1e6), (Floats{3e6F, 1e11F}));
  EXPECT_EQ(evaluate(concat({a, a / 2})), (Floats{3, 100'000, 1.5, 50'000}));
  EXPECT_EQ(evaluate(mse(integers({big}), integers({big - 1}))), Floats{1});
  EXPECT_EQ(evaluate(mse(integers({100'000}), integers({0}))), Floats{1e10F});
  // What was asked to be a float is rounded, however the compiler simplifies it.
  EXPECT_EQ(computed(cast(integers({big}) * 1.0, ElementType::i32)), Integers{big - 1});
  EXPECT_EQ(computed(cast(g.number(big), ElementType::i32)), Integers{big - 1});
}

TEST_P(IntegerOperators, OverflowIsAnError) {
  EXPECT_EQ(computed(integers({highest - 1, lowest}) + 1), (Integers{highest, lowest + 1}));
  EXPECT_REFUSED(evaluate((integers({0, highest}) + 1).named("next")), "integer overflow: a result for next");
  EXPECT_REFUSED(evaluate(integers({lowest}) - 1), "integer overflow");
  EXPECT_REFUSED(evaluate(square(integers({65'536}))), "integer overflow");
  EXPECT_REFUSED(evaluate(-integers({lowest})), "integer overflow");
  EXPECT_REFUSED(evaluate(abs(integers({lowest}))), "integer overflow");
  EXPECT_REFUSED(evaluate(pow(integers({2}), 31)), "integer overflow");
  EXPECT_REFUSED(evaluate(pow(integers({2}), integers({-1}))), "is no 32-bit integer");
  EXPECT_REFUSED(evaluate(einsum("i->", integers({highest, 1}))), "integer overflow");
  EXPECT_REFUSED(evaluate(arange(g, {.output = {3}}, g.symbol("start", highest - 1))), "integer overflow");
}

TEST_P(IntegerOperators, MovingAndJoiningKeepsEveryBit) {
  const Tensor a = integers({big, -1, 1});  // As bits of floats, -1 is NaN and 1 is denormal.
  const Tensor order = integers({2, 0, 0});
  EXPECT_EQ(computed(pad(a, {{.axis = 0, .after = 1}}, big + 2)), (Integers{big, -1, 1, big + 2}));
  EXPECT_REFUSED(pad(a, {{.axis = 0, .after = 1}}, 0.5), "integers cannot be padded with 0.5");
  EXPECT_EQ(computed(stack({a, flip(a, 0)}, 1)), (Integers{big, 1, -1, -1, 1, big}));
  EXPECT_EQ(computed(gather(a, 0, order)), (Integers{1, big, big}));
  EXPECT_EQ(computed(scatter_add(a, 0, order, a)), (Integers{big, -1, big + 1}));
  EXPECT_EQ(computed(arange(g, {.output = {3}}, g.symbol("start", big))), (Integers{big, big + 1, big + 2}));
  EXPECT_EQ(computed(einsum("i,i->", a, order + 1)), Integers{3 * big});
  EXPECT_EQ(computed(matmul(a, order + 1)), Integers{3 * big});
  EXPECT_EQ(computed(einsum("i,i,i->", a, order + 1, order + 1)), Integers{9 * big});
}

TEST_P(IntegerOperators, ReductionsAreExact) {
  const Tensor a = integers({big - 1, big, -big, 1 - big, 7});
  EXPECT_EQ(computed(sum(a)), Integers{7});
  EXPECT_EQ(computed(max(a)), Integers{big});
  EXPECT_EQ(computed(min(a)), Integers{-big});
  EXPECT_EQ(computed(argmax(a)), Integers{1});
  EXPECT_EQ(computed(argmin(flip(a, 0))), Integers{2});
  EXPECT_EQ(computed(argmin(integers({0, lowest}))), Integers{1});
  EXPECT_EQ(computed(cumsum(a, 0)), (Integers{big - 1, 2 * big - 1, big - 1, 0, 7}));
  EXPECT_EQ(computed(sum(arange(g, {.output = {60'001}}))), Integers{1'800'030'000});
  EXPECT_REFUSED(evaluate(sum(integers({highest, 1}))), "integer overflow");
  EXPECT_REFUSED(evaluate(sum(integers({lowest, -1}))), "integer overflow");
  EXPECT_REFUSED(evaluate(scatter_add(integers({highest}), 0, integers({0, 0}), integers({0, 1}))),
                 "integer overflow");
  EXPECT_EQ(evaluate(mean(integers({highest, highest}))), Floats{0x1p31F});
}

TEST_P(IntegerOperators, StateStartsAndPrintsExactly) {
  const Tensor count = g.state("count", {}, {.type = ElementType::i32, .init = init::constant(big)});
  EXPECT_EQ(count.item(), big);
  EXPECT_THAT(to_string(count), testing::EndsWith("20000001"));
}

TEST_P(IntegerOperators, AnIgnoredLabelIsNotItsNeighbour) {
  const Tensor logits = g.constant({{0, 0}, {0, 0}});
  const auto loss = [&](int32_t label) {
    return evaluate(cross_entropy(logits, integers({0, label}), {.ignored_label = big}));
  };
  EXPECT_THAT(loss(big), are_near({std::log(2.F)}));
  EXPECT_REFUSED(loss(big - 1), "index 20000000");
}

TEST_P(IntegerOperators, AssignmentsKeepNumbersSizesAndPositionsWhole) {
  const Tensor out = g.state("out", {.output = {6}}, {.type = ElementType::i32});
  const Tensor start = g.symbol("start");
  const Tensor gap = g.scalar("gap");
  const Size n = Graph::size("n");
  const Index i = iterate(2);
  const auto statements = [&] {
    out.value()(0) = big;
    out.value()(1) = Expr(n) + 2;
    out.value()(2 + i) = position(i + big);
    out.value()(4 + i) = position(i + lookup(start));
    out.value()(i) += out.value()(1 - i);
    gap.value() = start.value() - (big + 1);
  };
  run(statements, {{n, big}, {start, big + 2}});
  EXPECT_THAT(out.integers(), testing::ElementsAre(2 * big + 2, 2 * big + 2, big, big + 1, big + 2, big + 3));
  EXPECT_EQ(gap.item(), 1);
}

TEST_P(IntegerOperators, SizesAndProductsPastI32ServeAsFloats) {
  const Tensor out = g.state("out", {.output = {3}});
  const Size n = Graph::size("n");
  const Index i = iterate(2);
  const auto statements = [&] {
    out.value()(i) = position(i + 100'000) * 100'000;
    out.value()(2) = Expr(n) - 1;
  };
  run(statements, {{n, int64_t{1} << 40U}});
  EXPECT_EQ(out.read(), (Floats{1e10F, 1.00001e10F, 0x1p40F}));
}

}  // namespace
}  // namespace graft::test
