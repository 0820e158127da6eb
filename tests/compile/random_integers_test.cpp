// Random statements over integers and floats, in both vector back ends, against the interpreter.
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using Integers = std::vector<int32_t>;

int32_t awkward_integer(Dice& dice) {
  const auto around = dice.pick<int64_t>({0, 0, 0, 1 << 24, -(1 << 24), 100'000'000});
  return static_cast<int32_t>(around + dice.between(-3, 3));
}

Expr random_expression(Dice& dice, const std::vector<Expr>& leaves, int depth) {
  if (depth == 0) return dice.one_in(4) ? Expr(awkward_integer(dice)) : dice.pick(leaves);
  const Expr a = random_expression(dice, leaves, depth - 1);
  const Expr b = random_expression(dice, leaves, static_cast<int>(dice.below(depth)));
  const Expr c = dice.pick(leaves);
  return dice.pick<Expr>(
      {a + b,  a - b,  a + 0,   a * 1.0,         a * (b > c),         a * sign(b),     a * 3,
       -a,     abs(a), relu(a), floor(a),        max(a, b),           min(a, b),       a<b, a <= b, a> b,
       a >= b, a == b, a != b,  select(c, a, b), select(a > c, b, c), relu_gate(a, b), second(a, b)});
}

// Nothing stands for an overflow.
std::optional<Integers> results(uint64_t seed, Backend backend) {
  Dice dice(seed);
  const Graph g({.threads = 1, .backend = backend, .checked = true});
  const int64_t rows = dice.between(1, 5);
  const auto columns = dice.pick<int64_t>({1, 5, 16, 70});
  const auto integers = [&](const Shape& shape) {
    Integers values(static_cast<size_t>(shape.elements().number()));
    for (int32_t& value : values) value = awkward_integer(dice);
    return g.constant(shape, values).value();
  };
  const Shape shape = plain_shape({rows, columns});
  const Index i = iterate(rows);
  const Index j = iterate(columns + dice.below(2));  // Padding sends the statement to the tile interpreter.
  const Place matrix = integers(shape)(i, j);
  const Place by_row = integers(plain_shape({rows}))(i);
  const Place by_column = integers(plain_shape({columns}))(j);
  const Expr value =
      random_expression(dice, {matrix, by_row, by_column, position(j), position(i + (1 << 24))}, 3);

  const Tensor out = g.state("out", shape, {.type = ElementType::i32});
  const Code code = g.code("random", [&] {
    const int64_t form = dice.below(5);
    if (form == 0) out.value()(i, j) = value;
    if (form == 1) out.value()(i, j) -= value;
    if (form == 2) out.value()(i, j).reset().max_with(value);
    if (form == 3) out.value()(i, 0).min_with(first(value, matrix));
    if (form == 4) out.value()(i, j) = value * 30;
  });
  try {
    g.compile(code).run();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("integer overflow")) << error.what();
    return std::nullopt;
  }
  return Integers(out.integers().begin(), out.integers().end());
}

TEST(RandomIntegers, CompiledCodeGivesTheInterpretersIntegersOrItsError) {
  constexpr int seeds = 600;
  int overflows = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    const std::optional<Integers> wanted = results(seed, Backend::interpreter);
    ASSERT_EQ(results(seed, Backend::fused), wanted) << "seed " << seed;
    overflows += wanted ? 0 : 1;
  }
  EXPECT_GT(overflows, 0);
  EXPECT_LT(overflows, seeds / 4);
}

}  // namespace
}  // namespace graft::test
