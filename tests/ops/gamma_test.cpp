// lgamma and digamma against the standard library, over all of f32.

#include <cmath>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Gamma);

Tensor vector_of(const Graph& g, const Floats& values) {
  return g.constant({.output = {values.size()}}, values);
}

Floats positive_points() {
  Floats points;
  for (int step = 1; step < 2000; ++step) points.push_back(static_cast<float>(step) / 200);
  for (int power = -36; power <= 36; ++power) points.push_back(std::pow(10.0F, static_cast<float>(power)));
  for (const float root : {1.0F, 2.0F}) points.insert(points.end(), {root - 1e-6F, root + 1e-6F});
  return points;
}

Floats negative_points() {
  Floats points{-1e-30F, -0.5F, -1.000001F, -2.999999F, -12345.678F, -4000000.5F};
  for (int step = 0; step < 2000; ++step) points.push_back(-(static_cast<float>(step) + 0.5F) / 100);
  return points;
}

// A central difference, whose step is small beside the distance to the next pole.
double slope_of_lgamma(long double x) {
  const long double step = 1e-5L * (x > 0 ? x : std::abs(x - std::round(x)));
  return static_cast<double>((std::lgamma(x + step) - std::lgamma(x - step)) / (2 * step));
}

TEST_P(Gamma, LgammaOfAPositiveNumberKeepsItsDigitsEvenNearZero) {
  const Floats points = positive_points();
  const Floats found = evaluate(lgamma(vector_of(g, points)));
  for (size_t i = 0; i < points.size(); ++i) {
    const double wanted = std::lgamma(double{points[i]});
    ASSERT_NEAR(found[i], wanted, 1e-6 * std::abs(wanted)) << points[i];
  }
}

TEST_P(Gamma, LgammaOfANegativeNumberIsThatOfTheMagnitude) {
  const Floats points = negative_points();
  const Floats found = evaluate(lgamma(vector_of(g, points)));
  for (size_t i = 0; i < points.size(); ++i) {
    const double wanted = std::lgamma(double{points[i]});
    ASSERT_NEAR(found[i], wanted, 1e-6 * std::max(std::abs(wanted), 1.0)) << points[i];
  }
}

TEST_P(Gamma, DigammaIsTheSlopeOfLgamma) {
  for (const Floats& points : {positive_points(), negative_points()}) {
    const Floats found = evaluate(digamma(vector_of(g, points)));
    for (size_t i = 0; i < points.size(); ++i) {
      const double wanted = slope_of_lgamma(points[i]);
      ASSERT_NEAR(found[i], wanted, 2e-6 * std::max(std::abs(wanted), 1.0)) << points[i];
    }
  }
}

TEST_P(Gamma, PolesAndInfinitiesAreAsInPyTorch) {
  const Tensor x = vector_of(g, {0, -1, -3e38F, infinity, -infinity, NAN});
  const auto nan = testing::IsNan();
  EXPECT_THAT(evaluate(lgamma(x)),
              testing::ElementsAre(infinity, infinity, infinity, infinity, infinity, nan));
  EXPECT_THAT(evaluate(digamma(x)), testing::ElementsAre(-infinity, nan, nan, infinity, nan, nan));
}

TEST_P(Gamma, IntegersGiveLogFactorials) {
  const Tensor counts = g.constant({.output = {4}}, Integers{0, 1, 3, 7});
  EXPECT_THAT(evaluate(lgamma(counts + 1)), are_near({0, 0, std::log(6.0F), std::log(5040.0F)}));
}

}  // namespace
}  // namespace graft::test
