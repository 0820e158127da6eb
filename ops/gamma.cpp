// There is no scalar operation for these, so they are series. A negative argument is first mirrored to a
// positive one by the reflection formula, gamma(x) * gamma(1 - x) = pi / sin(pi * x).
#include "ops/gamma.h"

#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "framework/tensor/op.h"

namespace graft {
namespace {

using std::numbers::pi;

// The asymptotic series are as exact as f32 from half a step below this.
constexpr int far_from_zero = 6;

// c[0] + c[1] z + c[2] z^2 + ...
Expr polynomial(std::span<const double> coefficients, const Expr& z) {
  if (coefficients.size() == 1) return coefficients[0];
  return coefficients[0] + z * polynomial(coefficients.subspan(1), z);
}

// Taylor's series, for offsets up to 1/2: 1 - Euler's constant, and then (-1)^k (zeta(k) - 1) / k.
Expr lgamma_of_two_plus(const Expr& offset) {
  static constexpr std::array coefficients{4.227843351e-01,  3.224670334e-01,  -6.735230105e-02,
                                           2.058080843e-02,  -7.385551029e-03, 2.890510331e-03,
                                           -1.192753912e-03, 5.096695247e-04,  -2.231547585e-04,
                                           9.945751278e-05,  -4.492623674e-05, 2.050721278e-05};
  return offset * polynomial(coefficients, offset);
}

// sin(pi x) for x up to 1/2, by Taylor's series. Unlike `sin`, it leaves the loop to machine code.
Expr sine_of_half_turns(const Expr& x) {
  static constexpr std::array coefficients{1.0,           -1.0 / 6,          1.0 / 120,          -1.0 / 5040,
                                           1.0 / 362'880, -1.0 / 39'916'800, 1.0 / 6'227'020'800};
  const Expr angle = pi * x;
  return angle * polynomial(coefficients, angle * angle);
}

// Stirling's series.
Expr lgamma_far_from_zero(const Expr& z) {
  static constexpr std::array coefficients{1.0 / 12, -1.0 / 360, 1.0 / 1260};
  const double constant = (std::log(2 * pi) - 1) / 2;
  const Expr inverse = 1 / z;
  return (z - 0.5) * (log(z) - 1) + constant + inverse * polynomial(coefficients, inverse * inverse);
}

Expr digamma_far_from_zero(const Expr& z) {
  static constexpr std::array coefficients{1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240};
  const Expr inverse = 1 / z;
  const Expr squared = inverse * inverse;
  return log(z) - 0.5 * inverse - squared * polynomial(coefficients, squared);
}

// gamma(z + 1) = z * gamma(z) leads from a small z to within 1/2 of 2. Going there, and not far from zero,
// keeps the digits of the results near 1 and 2, which are near 0.
Expr lgamma_near_zero(const Expr& z) {
  const Expr nearest = round(z);
  const Expr offset = z - nearest;
  Expr factors = select(nearest == 0, abs(z) * (z + 1), select(nearest == 1, z, 1));
  for (int whole = 2; whole + 1 < far_from_zero; ++whole)
    factors = factors * select(nearest > whole, offset + whole, 1);
  return lgamma_of_two_plus(offset) + select(nearest < 2, -1, 1) * log(factors);
}

void find_lgamma(const Slots& s) {
  const Expr x = 1.0 * s.v1;  // A float, even if the operand is not.
  const Expr is_mirrored = x < -0.5;
  const Place z = s.temp("z") = select(is_mirrored, -x, x);
  const Place direct = s.temp("direct") =
      select(round(z) < far_from_zero, lgamma_near_zero(z), lgamma_far_from_zero(z));
  const Expr sine = sine_of_half_turns(x - round(x));
  const Expr mirrored = select(x == round(x), INFINITY, log(pi / abs(x * sine)) - direct);
  s.v = select(is_mirrored, mirrored, direct);
}

// Its derivatives are derived from this, so even the branch that is not taken must stay finite.
Expr digamma_of_operand(const Slots& s) {
  const Expr x = 1.0 * s.v1;
  const Expr is_mirrored = x < 0;
  const Place z = s.temp("positive") = select(is_mirrored, 1 - x, x);
  const Place angle = s.temp("angle") = pi * select(is_mirrored, x - round(x), 0.5);

  // digamma(z) = digamma(z + 1) - 1 / z
  Expr direct = digamma_far_from_zero(z + far_from_zero);
  for (int step = far_from_zero - 1; step > 0; --step) direct = direct - 1 / (z + step);
  const Expr cotangent = select(angle == 0, NAN, cos(angle) / sin(angle));
  return direct - 1 / z - select(is_mirrored, pi * cotangent, 0);
}

}  // namespace

Tensor lgamma(const Tensor& t, Where where) {
  return unary_op(
      "lgamma", t, find_lgamma, [](const Slots& s) { s.g1 += s.g * digamma_of_operand(s); }, where);
}

Tensor digamma(const Tensor& t, Where where) {
  return unary_op("digamma", t, [](const Slots& s) { s.v = digamma_of_operand(s); }, {}, where);
}

}  // namespace graft
