#include <limits>

#include "framework/runtime/fork_ledger.h"
#include "framework/tensor/op.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::vector<float> awkward_numbers() {
  std::vector<float> numbers{0,      infinity, -infinity, std::nanf(""), 1e-20F, 0.3499F,
                             0.632F, 88.7F,    89,        1e9F,          3e9F,   3e38F};
  for (int i = 0; i < 60; ++i) numbers.push_back(1e-3F * std::pow(1.21F, static_cast<float>(i)));
  numbers.insert(numbers.end(), {1, 2, 3});
  for (size_t i = numbers.size(); i-- > 4;) numbers.push_back(-numbers[i]);
  return numbers;
}

// Each operation on all pairs of those numbers. Padding sends the statement to the tile interpreter.
TEST(VectorCode, EveryOperationEqualsTheInterpreterOnEveryKindOfNumber) {
  using E = const Expr&;
  using Operation = Expr (*)(E, E);
  // clang-format off
  const std::vector<Operation> operations{
      [](E a, E) { return -a; },        [](E a, E) { return abs(a); },     [](E a, E) { return sign(a); },
      [](E a, E) { return floor(a); },  [](E a, E) { return relu(a); },    [](E a, E) { return sqrt(a); },
      [](E a, E) { return exp(a); },    [](E a, E) { return expm1(a); },   [](E a, E) { return log(a); },
      [](E a, E) { return log1p(a); },  [](E a, E) { return tanh(a); },    [](E a, E) { return sigmoid(a); },
      [](E a, E) { return erf(a); },    [](E a, E) { return 2 + sin(a); }, [](E a, E) { return 2 + cos(a); },
      [](E a, E) { return round(a); },
      operator+, operator-, operator*, operator/, operator<, operator<=, operator>, operator>=, operator==, operator!=,
      max, min, relu_gate, nonzero_mul, pow, [](E a, E b) { return select(a, b, 7); }};
  // clang-format on
  const std::vector<float> numbers = awkward_numbers();
  const auto count = std::ssize(numbers);
  const auto results = [&](Backend backend, Operation operation, int64_t padding, ElementType type) {
    const Graph g({.threads = 1, .backend = backend, .checked = true});
    const Place source = g.constant(plain_shape({count}), numbers).value();
    const Tensor out = g.state("out", plain_shape({count, count}), {.type = type});
    const Index i = iterate(count);
    const Index j = iterate(count + padding);
    g.compile(g.code("all pairs", [&] { out.value()(i, j) = operation(source(j), source(i)); })).run();
    return out.read();
  };
  for (size_t which = 0; which < operations.size(); ++which) {
    const std::vector<float> wanted = results(Backend::interpreter, operations[which], 0, ElementType::f32);
    // The logarithm's rounding grows with the exponent.
    const float tolerance = operations[which] == Operation{pow} ? 2e-5F : 1e-6F;
    for (const int64_t padding : {0, 1}) {
      const std::vector<float> got = results(Backend::fused, operations[which], padding, ElementType::f32);
      for (size_t i = 0; i < got.size(); ++i) {
        // Denormal results are flushed to zero.
        const bool is_close = std::isfinite(wanted[i]) &&
                              std::abs(got[i] - wanted[i]) <= tolerance * std::abs(wanted[i]) + 2e-38F;
        ASSERT_TRUE(is_close || got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i])))
            << "operation " << which << " of " << numbers[i % numbers.size()] << " and "
            << numbers[i / numbers.size()] << " gives " << got[i] << ", not " << wanted[i]
            << ", with padding " << padding;
      }
    }
  }
  EXPECT_EQ(results(Backend::fused, operations[0], 0, ElementType::i32),
            results(Backend::interpreter, operations[0], 0, ElementType::i32));
}

// Rows with an odd number of vectors and a tail, with positions and a sum, in a formula that is long enough.
TEST(VectorCode, VectorsAbreastEqualTheInterpreter) {
  expect_compiled_equals_interpreter(6, [](const Graph& g, Dice& dice) {
    const int64_t columns = dice.between(64, 150);
    const Place x = random_param(g, plain_shape({70, columns})).value();
    const Tensor y = g.state("y", plain_shape({70, columns}));
    const Tensor totals = g.state("totals", plain_shape({70}));
    const Index i = iterate(70);
    const Index j = iterate(columns);
    const Code code = g.code("long formula", [&] {
      y.value()(i, j) = sigmoid(x(i, j)) + position(j) / 100;
      totals.value()(i) += y.value()(i, j) * x(i, j);
    });
    Outcome outcome{g.compile(code)};
    outcome.routine.run();
    outcome.results = {y.read(), totals.read()};
    return outcome;
  });
}

TEST(VectorCode, MoreValuesAndStreamsThanRegistersStillWork) {
  expect_compiled_equals_interpreter(4, [](const Graph& g, Dice& dice) {
    const Shape shape = plain_shape({dice.between(2, 9), dice.pick<int64_t>({7, 35, 100})});
    std::vector<Tensor> sums;
    const Code code = g.code("wide", [&] {
      std::vector<Place> values;
      for (int i = 0; i < 40; ++i)
        values.push_back(g.local("value", shape).value() = tanh(random_param(g, shape).value() + i / 50.0));
      for (size_t i = 0; i < values.size(); ++i) {
        sums.push_back(g.state(text("sum", i), plain_shape({shape.dims()[1]})));
        sums.back().value() += values[i] * values[values.size() - 1 - i];
      }
    });
    Outcome outcome{g.compile(code)};
    outcome.routine.run();
    for (const Tensor& sum : sums) outcome.results.push_back(sum.read());
    return outcome;
  });
}

TEST(VectorCode, LongSumsKeepTheirMassInEveryDirection) {
  constexpr int64_t terms = 3'000'000;
  const std::vector<std::array<std::vector<int64_t>, 2>> cases{
      {{{terms}, {1}}}, {{{2, terms}, {2, 1}}}, {{{terms, 3}, {3}}}, {{{terms / 50, 100}, {100}}}};
  for (const auto& [dims, kept] : cases) {
    const Graph g({.threads = 2});
    const Tensor x = g.state("x", plain_shape(dims), {.init = init::constant(0.1)});
    const Tensor total = g.state("total", plain_shape(kept));
    g.compile(g.code("sum", [&] { total.value() += x; })).run();
    const double wanted =
        0.1 * static_cast<double>(x.floats().size()) / static_cast<double>(total.floats().size());
    for (const float sum : total.floats()) ASSERT_NEAR(sum / wanted, 1, 5e-5) << join(dims, "x");
  }
}

TEST(ForkLedger, StopsForksThatKeepLosingButNotForAHiccup) {
  using namespace std::chrono_literals;
  runtime::ForkLedger ledger;
  const runtime::ForkLedger::Clock::time_point now(1h);
  ledger.note(now, 8ms, 1ms);
  EXPECT_TRUE(ledger.allows_fork(now));
  for (int i = 0; i < 4; ++i) ledger.note(now, 8ms, 1ms);
  EXPECT_FALSE(ledger.allows_fork(now));
  EXPECT_TRUE(ledger.allows_fork(now + 1s));
}

}  // namespace
}  // namespace graft::test
