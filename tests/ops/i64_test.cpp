// Operators on integers that f64 cannot tell apart.
#include <limits>

#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/dice.h"

namespace graft::test {
namespace {

constexpr int64_t vast = (int64_t{1} << 60) + 1;
constexpr int64_t i64_max = std::numeric_limits<int64_t>::max();
constexpr int64_t i64_min = std::numeric_limits<int64_t>::min();

class I64Operators : public OnEachBackend {
 protected:
  Tensor longs(const Longs& values) const { return g.constant({.output = {values.size()}}, values); }
  Tensor ints(const Integers& values) const { return g.constant({.output = {values.size()}}, values); }

  // Throws unless the tensor is i64.
  Longs computed(const Tensor& t) const {
    Routine routine = g.compile(t);
    routine.run();
    const auto values = routine.integers64(t);
    return {values.begin(), values.end()};
  }
};
INSTANTIATE_ON_EACH_BACKEND(I64Operators);

TEST_P(I64Operators, ArithmeticIsExact) {
  const Tensor a = longs({vast, -vast});
  EXPECT_EQ(computed(a + 2), (Longs{vast + 2, 2 - vast}));
  EXPECT_EQ(computed(3 * a - (vast + 2)), (Longs{2 * vast - 2, -4 * vast - 2}));
  EXPECT_EQ(computed(-a), (Longs{-vast, vast}));
  EXPECT_EQ(computed(abs(a) + sign(a)), (Longs{vast + 1, vast - 1}));
  EXPECT_EQ(computed(relu(a)), (Longs{vast, 0}));
  EXPECT_EQ(computed(maximum(a, vast - 1)), (Longs{vast, vast - 1}));
  EXPECT_EQ(computed(minimum(a, -a)), (Longs{-vast, -vast}));
  EXPECT_EQ(computed(clamp(a, 2 - vast, infinity)), (Longs{vast, 2 - vast}));
  EXPECT_EQ(computed(where(g.constant({0.5, 0}), a, vast + 2)), (Longs{vast, vast + 2}));
  EXPECT_EQ(computed(a * (a > 0)), (Longs{vast, 0}));
  EXPECT_EQ(computed(square(longs({3'037'000'499}))), Longs{9'223'372'030'926'249'001});
  EXPECT_EQ(computed(pow(longs({3, -2, -1}), longs({39, 63, vast}))),
            (Longs{4'052'555'153'018'976'267, i64_min, -1}));
}

TEST_P(I64Operators, ComparisonsTellNeighboursApart) {
  const Tensor a = longs({vast - 1, vast, i64_max, i64_min});
  EXPECT_EQ(evaluate(equal(a, vast)), (Floats{0, 1, 0, 0}));
  EXPECT_EQ(evaluate(a < longs({vast, vast, i64_min, i64_max})), (Floats{1, 0, 0, 1}));
  EXPECT_EQ(evaluate(a > 0x1p60), (Floats{0, 1, 1, 0}));
  EXPECT_EQ(evaluate(mean(a >= vast)), Floats{0.5});
}

TEST_P(I64Operators, TheWiderTypeWins) {
  const Tensor small = ints({2'000'000'001});
  EXPECT_EQ(computed(small * longs({4})), Longs{8'000'000'004});
  EXPECT_EQ(computed(small + 3'000'000'000), Longs{5'000'000'001});
  EXPECT_EQ(computed(concat({small, longs({vast})})), (Longs{2'000'000'001, vast}));
  EXPECT_EQ(computed(sum(cast(concat({small, small}), ElementType::i64))), Longs{4'000'000'002});
  EXPECT_EQ(evaluate(longs({vast}) * 0.5), Floats{0x1p59F});
  EXPECT_EQ(evaluate(longs({3}) / 2), Floats{1.5});
}

TEST_P(I64Operators, ANumberOutsideI32IsAFloatBesideFloats) {
  constexpr int64_t large = int64_t{1} << 40;
  EXPECT_EQ(evaluate(g.constant({1.5}) * large * large), Floats{0x1.8p80F});
  const Tensor out = g.scalar("out");
  run([&] { out.value() = g.symbol("three", 3).value() * large * large; });
  EXPECT_EQ(out.item(), 0x3p80);
}

TEST_P(I64Operators, CastsTruncateSaturateOrThrow) {
  const Tensor floats = g.constant({-2.5, 0x1p40, 1e30, -infinity, NAN});
  EXPECT_EQ(computed(cast(floats, ElementType::i64)), (Longs{-2, int64_t{1} << 40, i64_max, i64_min, 0}));
  EXPECT_EQ(evaluate(cast(longs({vast, -vast, 5}), ElementType::i8)), (Floats{127, -128, 5}));
  EXPECT_EQ(evaluate(cast(longs({257, vast}), ElementType::bf16)), (Floats{256, 0x1p60F}));
  EXPECT_EQ(evaluate(cast(longs({-7}), ElementType::i32)), Floats{-7});
  EXPECT_REFUSED(evaluate(cast(longs({int64_t{1} << 32}), ElementType::i32)),
                 "holds i32, and the i64 4294967296 is no 32-bit integer");
  // What was asked to be a float is rounded, however the compiler simplifies it.
  EXPECT_EQ(computed(cast(longs({vast}) * 1.0, ElementType::i64)), Longs{vast - 1});
  EXPECT_EQ(computed(cast(g.number(0x1p40 + 7), ElementType::i64) + 1), Longs{(int64_t{1} << 40) + 1});
}

TEST_P(I64Operators, OverflowIsAnError) {
  EXPECT_EQ(computed(longs({i64_max - 1, i64_min}) + 1), (Longs{i64_max, i64_min + 1}));
  const Tensor top = longs({0, i64_max});
  const Tensor bottom = longs({i64_min});
  for (const Tensor& t : {top + 1, bottom - 1, top * 2, -bottom, abs(bottom), pow(longs({2}), 63),
                          sum(longs({i64_max, 1})), cumsum(longs({i64_max, 1}), 0)})
    EXPECT_REFUSED(evaluate(t), "is no 64-bit integer");
}

TEST_P(I64Operators, ReductionsAndSortingAreExact) {
  const Tensor a = longs({vast - 1, vast, -vast, 1 - vast, 7});
  EXPECT_EQ(computed(sum(a)), Longs{7});
  EXPECT_EQ(computed(max(a)), Longs{vast});
  EXPECT_EQ(computed(max(-abs(a) - vast)), Longs{-vast - 7});
  EXPECT_EQ(computed(min(abs(a) + vast)), Longs{vast + 7});
  EXPECT_EQ(evaluate(argmax(a)), Floats{1});
  EXPECT_EQ(computed(cumsum(a, 0)), (Longs{vast - 1, 2 * vast - 1, vast - 1, 0, 7}));
  EXPECT_EQ(computed(cumprod(longs({vast, -3}), 0)), (Longs{vast, -3 * vast}));
  EXPECT_EQ(computed(matmul(a, ints({1, 2, 0, 0, 1}))), Longs{3 * vast + 6});
  EXPECT_EQ(computed(sort(a).values), (Longs{-vast, 1 - vast, 7, vast - 1, vast}));
  EXPECT_EQ(computed(topk(a, 2).values), (Longs{vast, vast - 1}));
}

TEST_P(I64Operators, MovingKeepsEveryBit) {
  const Tensor a = longs({vast, -1, i64_min});
  const Tensor order = longs({2, 0, 0});
  EXPECT_EQ(computed(pad(a, {{.axis = 0, .after = 1}}, i64_max)), (Longs{vast, -1, i64_min, i64_max}));
  EXPECT_EQ(computed(flatten(stack({a, flip(a, 0)}, 1), 0)), (Longs{vast, i64_min, -1, -1, i64_min, vast}));
  EXPECT_EQ(computed(slice(a, 0, {.start = 1})), (Longs{-1, i64_min}));
  EXPECT_EQ(computed(gather(a, 0, order)), (Longs{i64_min, vast, vast}));
  EXPECT_EQ(computed(scatter_add(a, 0, order, longs({1, vast, 2}))), (Longs{2 * vast + 2, -1, i64_min + 1}));
  EXPECT_EQ(computed(scatter(a, 0, order, vast + 2)), (Longs{vast + 2, -1, vast + 2}));
  EXPECT_REFUSED(scatter(ints({0}), 0, ints({0}), 3'000'000'001), "integers cannot be set to 3000000001");
  EXPECT_EQ(computed(arange(g, {.output = {2}}, pick(a, 0, 0))), (Longs{vast, vast + 1}));
}

TEST_P(I64Operators, AnIndexIsNeverCutTo32Bits) {
  const Tensor table = g.constant({{10}, {20}, {30}});
  EXPECT_EQ(evaluate(embedding(table, longs({2, 0}))), (Floats{30, 10}));
  const Tensor wraps_to_1 = longs({0, (int64_t{1} << 32) + 1});
  EXPECT_REFUSED(evaluate(embedding(table, wraps_to_1)), "index 4294967297");
  EXPECT_REFUSED(evaluate(gather(longs({1, 2}), 0, wraps_to_1)), "index 4294967297");
  Longs many(40, 2);
  many.back() = 1;
  EXPECT_EQ(evaluate(sum(gather(flatten(table, 0), 0, longs(many)))), Floats{39 * 30 + 20});
  many.back() += int64_t{1} << 32;
  EXPECT_REFUSED(evaluate(gather(flatten(table, 0), 0, longs(many))), "index 4294967297");
  EXPECT_REFUSED(evaluate(one_hot(longs({-1}), 2)), "index -1");
  const Tensor out = g.scalar("out");
  EXPECT_REFUSED(run([&] { out.value() = table.value()(2 * lookup(longs({i64_min}))); }), "out of range");
}

// Also on padded plans, which the second size gets.
TEST_P(I64Operators, IdsAndLabelsTrainAsThoseOfI32Do) {
  const Size n = Graph::size("n");
  const Tensor table = random_param("table", {.output = {9, 20}});
  const Tensor ids32 = g.labels("ids32", {.batch = {n}});
  const Tensor ids64 = g.input("ids64", {.batch = {n}}, ElementType::i64);
  const auto step_on = [&](const Tensor& ids) {
    const Tensor rows = embedding(table, ids);
    return g.compile(grad_update(cross_entropy(rows + embedding(rows, ids), ids)));
  };
  Routine step32 = step_on(ids32);
  Routine step64 = step_on(ids64);
  Dice dice(1);
  for (const int64_t count : {37, 41, 300}) {
    Longs ids(count);
    for (int64_t& id : ids) id = dice.below(9);
    const Integers same_ids(ids.begin(), ids.end());
    step32.run({{ids32, same_ids}});
    const Floats wanted = table.read_grad();
    step64.run({{ids64, ids}});
    EXPECT_THAT(table.read_grad(), are_near(wanted));
  }
}

TEST_P(I64Operators, AttentionTakesLengthsOfI64) {
  const Tensor x = random_param("x", {.output = {2, 1, 64, 8}});
  EXPECT_THAT(
      evaluate(attention(x, x, x, {.causal = true, .offset = longs({0, 3}), .key_lengths = longs({64, 20})})),
      are_near(evaluate(
          attention(x, x, x, {.causal = true, .offset = ints({0, 3}), .key_lengths = ints({64, 20})}))));
}

}  // namespace
}  // namespace graft::test
