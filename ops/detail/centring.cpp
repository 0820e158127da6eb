#include "ops/detail/centring.h"

namespace graft::detail {

Place Centring::measure() const {
  const Place total = per_group("sum") += s_.v1.at(by_.element);
  per_group("rough_mean") = total / by_.count;
  const Place excess = per_group("excess") += rough_deviation();
  const Place rough = per_group("rough_squares") += rough_deviation() * rough_deviation();
  correction() = excess / by_.count;
  const Expr difference = rough - excess * correction();
  // Unlike `relu`, this passes derivatives on at 0, where all elements are equal.
  const Expr corrected = select(difference < 0, 0, difference);
  // After an overflow, the difference would be NaN.
  return per_group("squares") = select(is_finite(rough), corrected, rough);
}

}  // namespace graft::detail
