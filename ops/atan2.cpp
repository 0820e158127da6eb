// There is no scalar operation for an arctangent. Symmetries bring the angle to within pi/8 of 0, where a
// short series is as exact as f32.
#include "ops/atan2.h"

#include <numbers>

#include "framework/tensor/op.h"

namespace graft {
namespace {

// z - z^3/3 + z^5/5 - ...
Expr arctangent_series(const Expr& z) {
  constexpr int terms = 9;  // Up to tan(pi/8), the next is under 1e-8 of the sum.
  const Expr z_squared = z * z;
  Expr factor = 1.0 / (2 * terms - 1);
  for (int term = terms - 1; term > 0; --term) factor = 1.0 / (2 * term - 1) - z_squared * factor;
  return z * factor;
}

// Only its inverse tells -0 from 0.
Expr has_minus_sign(const Expr& value) { return (value < 0) + (1 / value < 0); }

void find_angle(const Slots& s) {
  using std::numbers::pi;
  constexpr double tan_of_pi_8 = std::numbers::sqrt2 - 1;
  const Place& y = s.v1;
  const Place& x = s.v2;
  const Expr shorter = min(abs(x), abs(y));
  const Expr longer = max(abs(x), abs(y));
  // Two zeros or two infinities have no quotient.
  const Place slope = s.temp("slope") = select(shorter == longer, longer != 0, shorter / longer);

  const Expr is_turned = slope > tan_of_pi_8;  // By pi/4, towards 0.
  const Place small_slope = s.temp("small_slope") = select(is_turned, (slope - 1) / (slope + 1), slope);
  const Place in_octant = s.temp("in_octant") = select(is_turned, pi / 4, 0) + arctangent_series(small_slope);
  const Expr in_quadrant = select(abs(y) > abs(x), pi / 2 - in_octant, in_octant);
  const Expr in_half = select(has_minus_sign(x), pi - in_quadrant, in_quadrant);
  s.v = select(has_minus_sign(y), -in_half, in_half);
}

// The slopes are x and -y over x^2 + y^2. The point is scaled first, or the squares could overflow or vanish.
void backprop_angle(const Slots& s) {
  const Expr longer = max(abs(s.v1), abs(s.v2));
  const Expr is_origin = longer == 0;
  const Expr scale = select(is_origin, 1, longer);
  const Expr y = s.v1 / scale;
  const Expr x = s.v2 / scale;
  const Expr factor = s.g / select(is_origin, 1, x * x + y * y) / scale;
  s.g1 += factor * x;
  s.g2 -= factor * y;
}

}  // namespace

Tensor atan2(const Tensor& y, const Tensor& x, Where where) {
  return binary_op("atan2", y, x, find_angle, backprop_angle, where);
}

}  // namespace graft
