// How close the scalar functions of both vector back ends come to the true values.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using Floats = std::vector<float>;
using Function = Expr (*)(const Expr&, const Expr&);

// Padding sends the statement to the tile interpreter.
Floats results(Function function, const Floats& first, const Floats& second, int64_t padding) {
  const Graph g({.threads = 1});
  const Shape shape = plain_shape({std::ssize(first)});
  const Tensor out = g.state("out", shape);
  const Index i = iterate(std::ssize(first) + padding);
  const Expr value = function(g.constant(shape, first).value()(i), g.constant(shape, second).value()(i));
  g.compile(g.code("function", [&] { out.value()(i) = value; })).run();
  return out.read();
}

// In units of the last place. Denormal results are flushed to zero.
double error_of(float got, double wanted) {
  const auto rounded = static_cast<float>(wanted);
  if (got == rounded || (std::isnan(got) && std::isnan(wanted))) return 0;
  if (got == 0 && std::abs(wanted) < std::numeric_limits<float>::min()) return 0;
  if (!std::isfinite(got) || !std::isfinite(rounded)) return std::numeric_limits<double>::infinity();
  return std::abs(got - wanted) / std::ldexp(1.0, std::ilogb(wanted) - 23);
}

// Of every magnitude, and close to where a function crosses 0.
Floats hard_arguments() {
  Dice dice(1);
  Floats numbers;
  for (int i = 0; i < 4000; ++i) {
    numbers.push_back(std::ldexp(dice.number(), static_cast<int>(dice.between(-90, 127))));
    numbers.push_back(std::ldexp(dice.number(), static_cast<int>(dice.between(-3, 10))));
    numbers.push_back(1 + std::ldexp(dice.number(), static_cast<int>(dice.between(-23, 0))));
    numbers.push_back(-numbers.back());
    numbers.push_back(static_cast<float>(i * std::numbers::pi / 2));
  }
  return numbers;
}

TEST(ScalarFunctions, AreWithinFourUnitsOfTheLastPlace) {
  using E = const Expr&;
  struct Unary {
    const char* name;
    Function function;
    double (*truth)(double);
  };
  const std::vector<Unary> functions{
      {"exp", [](E a, E) { return exp(a); }, [](double a) { return std::exp(a); }},
      {"expm1", [](E a, E) { return expm1(a); }, [](double a) { return std::expm1(a); }},
      {"log", [](E a, E) { return log(a); }, [](double a) { return std::log(a); }},
      {"log1p", [](E a, E) { return log1p(a); }, [](double a) { return std::log1p(a); }},
      {"sin", [](E a, E) { return sin(a); }, [](double a) { return std::sin(a); }},
      {"cos", [](E a, E) { return cos(a); }, [](double a) { return std::cos(a); }},
      {"tanh", [](E a, E) { return tanh(a); }, [](double a) { return std::tanh(a); }},
      {"erf", [](E a, E) { return erf(a); }, [](double a) { return std::erf(a); }},
      {"sigmoid", [](E a, E) { return sigmoid(a); }, [](double a) { return 1 / (1 + std::exp(-a)); }}};
  const Floats arguments = hard_arguments();
  for (const auto& [name, function, truth] : functions) {
    for (const int64_t padding : {0, 1}) {
      const Floats got = results(function, arguments, arguments, padding);
      std::vector<double> errors;
      for (size_t i = 0; i < got.size(); ++i) errors.push_back(error_of(got[i], truth(arguments[i])));
      const auto worst = std::ranges::max_element(errors);
      EXPECT_LE(*worst, 4) << name << " of " << arguments[worst - errors.begin()] << ", with padding "
                           << padding;
    }
  }
}

TEST(ScalarFunctions, PowersThatF32HoldsAreExact) {
  const Graph g;
  const Tensor powers = pow(g.constant({2, 10, 3, 81, 0.5, -2}), g.constant({15, 10, 15, 0.25, -100, 3}));
  EXPECT_EQ(evaluate(powers), (Floats{32768, 1e10F, 14'348'907, 3, 0x1p100F, -8}));
  EXPECT_EQ(evaluate(pow(g.constant({2}), g.constant({15}))), Floats{32768});
}

TEST(ScalarFunctions, PowersAreWithinOneUnitOfTheLastPlace) {
  Dice dice(2);
  Floats bases = hard_arguments();
  std::erase_if(bases, [](float base) { return base <= 0 || base == 1; });
  Floats exponents;
  for (const float base : bases) exponents.push_back(95 * dice.number() / std::log(base));
  const Floats got = results(pow, bases, exponents, 0);
  for (size_t i = 0; i < got.size(); ++i) {
    const double wanted = std::pow(double{bases[i]}, double{exponents[i]});
    ASSERT_LE(error_of(got[i], wanted), 1) << bases[i] << " to the power of " << exponents[i];
  }
}

// A checked graph fills its memory with NaN, which a vector holds past the end of a row.
TEST(ScalarFunctions, GiveTheSameBitsWhateverLiesBesideTheirArguments) {
  constexpr int64_t count = 203;
  const auto bits = [](bool checked, float first_argument) {
    const Graph g({.threads = 1, .checked = checked});
    Floats arguments = Dice(3).numbers(count);
    arguments[0] = first_argument;
    const Tensor x =
        2 + gather(g.constant(plain_shape({count}), arguments), 0, arange(g, plain_shape({count})));
    const Tensor noise = sample_uniform(g, plain_shape({count}), {.high = 100});
    const Tensor all = stack({sin(x), cos(x), pow(x, x), sin(noise), cos(noise), pow(noise, x)}, 1);
    return evaluate(slice(all, 0, {.start = 1}));
  };
  EXPECT_EQ(bits(true, 1), bits(false, 1));
  EXPECT_EQ(bits(false, -1e9F), bits(false, 1));
}

}  // namespace
}  // namespace graft::test
