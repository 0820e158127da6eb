// Random statements over i64: the interpreter against arithmetic in 128 bits, and compiled code against the
// interpreter.
#include <optional>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {
namespace on_i64 {

using Longs = std::vector<int64_t>;
using Wide = __int128;

int64_t awkward(Dice& dice) {
  const auto around = dice.pick<int64_t>({0, 0, 0, int64_t{1} << 31, int64_t{1} << 53, -(int64_t{1} << 61)});
  return around + dice.between(-9, 9);
}

Longs awkward_list(Dice& dice, int64_t count) {
  Longs values(count);
  for (int64_t& value : values) value = awkward(dice);
  return values;
}

// Nothing stands for an overflow or a division by 0.
std::optional<Longs> result_of(const Tensor& out, const Code& code) {
  try {
    out.graph().compile(code).run();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("integer ")) << error.what();
    return std::nullopt;
  }
  return out.read_integers();
}

// The largest q whose q * b does not pass a.
Wide rounded_down(Wide a, Wide b) {
  if (b < 0) return rounded_down(-a, -b);
  return a >= 0 ? a / b : -((b - 1 - a) / b);
}

TEST(RandomI64, TheInterpreterGivesWhat128BitsGive) {
  Dice dice(1);
  int overflows = 0;
  for (int round = 0; round < 400; ++round) {
    const Graph g({.backend = Backend::interpreter});
    const Wide a = awkward(dice);
    const Wide b = 2 * awkward(dice) + 1;
    const Expr x = g.constant({}, Longs{static_cast<int64_t>(a)});
    const Expr y = g.constant({}, Longs{static_cast<int64_t>(b)});
    const auto [value, exact] =
        dice.pick<std::pair<Expr, Wide>>({{x + y, a + b},
                                          {x - y, a - b},
                                          {x * y, a * b},
                                          {floor_divide(x, y), rounded_down(a, b)},
                                          {remainder(x, y), a - b * rounded_down(a, b)}});
    const Tensor out = g.state("out", {}, {.type = ElementType::i64});
    const auto wanted = static_cast<int64_t>(exact);
    const auto got = result_of(out, g.code("one", [&] { out.value() = value; }));
    ASSERT_EQ(got, wanted == exact ? std::optional(Longs{wanted}) : std::nullopt) << "round " << round;
    overflows += got ? 0 : 1;
  }
  EXPECT_GT(overflows, 0);
}

Expr random_value(Dice& dice, const std::vector<Expr>& leaves, int depth) {
  if (depth == 0) return dice.one_in(4) ? Expr(awkward(dice)) : dice.pick(leaves);
  const Expr a = random_value(dice, leaves, depth - 1);
  const Expr b = random_value(dice, leaves, static_cast<int>(dice.below(depth)));
  const Expr c = dice.pick(leaves);
  const Expr divisor = select(b, b, 7);
  return dice.pick<Expr>({a + b, a - b, a + 0, a * 1.0, a * (b > c), a * 3, -a, abs(a), relu(a), max(a, b),
                          min(a, b), a <= b, a == b, select(c * 0.25, a, b), relu_gate(a, b), second(a, b),
                          floor_divide(a, divisor), remainder(a, divisor)});
}

std::optional<Longs> random_results(uint64_t seed, Backend backend) {
  Dice dice(seed);
  const Graph g({.threads = 1 + static_cast<int>(seed % 3), .backend = backend, .checked = true});
  const int64_t rows = seed % 100 == 0 ? 90 : dice.between(1, 5);
  const auto columns = dice.pick<int64_t>({1, 5, 16, 300});
  const Shape shape = plain_shape({rows, columns});
  const Index i = iterate(rows);
  const Index j = iterate(columns + dice.below(2));  // The last one may be padding.

  Longs shuffled(columns);
  std::vector<int32_t> small(rows);
  for (int64_t& each : shuffled) each = dice.below(columns);
  for (int32_t& each : small) each = static_cast<int32_t>(dice.between(-50'000, 50'000));
  const Tensor matrix = g.constant(shape, awkward_list(dice, rows * columns));
  const Index column = lookup(g.constant(plain_shape({columns}), shuffled).value()(j));
  const Tensor out = g.state("out", shape, {.type = ElementType::i64});
  out.write_integers(awkward_list(dice, rows * columns));

  const Code code = g.code("random", [&] {
    const Tensor uniform = g.local("uniform", shape, ElementType::i64);
    uniform.value() = awkward(dice);
    std::vector<Expr> leaves{matrix.value()(i, j), matrix.value()(i, column), uniform.value()(i, j),
                             g.constant(plain_shape({rows}), small).value()(i), position(j)};
    const Tensor between =
        g.local("between", shape,
                dice.pick<ElementType>({ElementType::i64, ElementType::i64, ElementType::f32, ElementType::i8,
                                        ElementType::boolean}));
    between.value()(i, j) = random_value(dice, leaves, 2);
    leaves.insert(leaves.end(), {between.value()(i, j), out.value()(rows - 1 - i, j)});

    const Expr value = first(random_value(dice, leaves, 2), matrix.value()(i, j));
    const int64_t form = dice.below(5);
    if (form == 0) out.value()(i, j) = value;
    if (form == 1) out.value()(i, j) -= value;
    if (form == 2) out.value()(i, j).reset().max_with(value);
    if (form == 3) out.value()(i, 0).min_with(value);
    if (form == 4) out.value()(i, column).max_with(value);
  });
  return result_of(out, code);
}

TEST(RandomI64, CompiledCodeGivesTheInterpretersIntegers) {
  int errors = 0;
  const std::vector<uint64_t> all_seeds = seeds(500);
  for (const uint64_t seed : all_seeds) {
    const std::optional<Longs> wanted = random_results(seed, Backend::interpreter);
    const std::optional<Longs> got = random_results(seed, seed % 5 == 4 ? Backend::unfused : Backend::fused);
    // The compiler drops what no result needs, and with it any overflow there.
    if (wanted) {
      ASSERT_EQ(got, wanted) << "seed " << seed;
    }
    errors += got ? 0 : 1;
  }
  EXPECT_GT(errors, 0);
  EXPECT_LT(errors, std::ssize(all_seeds) / 4);
}

TEST(RandomI64, FloatsAreSummedBesideI64OnAnyNumberOfThreads) {
  const auto build = [](const Graph& g, Dice& dice) {
    const Shape shape = plain_shape({700, 90});
    const Tensor ids = g.constant(shape, awkward_list(dice, 700 * 90));
    const Tensor x = g.constant(shape, dice.numbers(700 * 90));
    const Tensor total = g.scalar("total");
    const Tensor by_column = g.state("by_column", plain_shape({90}));
    Outcome outcome{g.compile(g.code("sums", [&] {
      const Expr term = exp(x.value()) * remainder(ids.value(), 3);
      total.value() += term;
      by_column.value() -= term;
    }))};
    outcome.routine.run();
    outcome.results = {total.read(), by_column.read()};
    return outcome;
  };
  expect_all_plans_equal_interpreter(1, build);
}

}  // namespace on_i64
}  // namespace
}  // namespace graft::test
