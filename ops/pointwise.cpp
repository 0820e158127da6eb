#include "ops/pointwise.h"

#include <cmath>

#include "ops/detail/op_call.h"
#include "ops/detail/whole_number.h"

namespace graft {
namespace {

// An operator that is one scalar function, with derived backprop code. Some keep integers whole.
Tensor each(const std::string& name, const Tensor& t, Expr (*function)(const Expr&), Where where) {
  const auto forward = [&](const Slots& s) { s.v = function(s.v1); };
  return make_op({.name = name, .operands = {t}, .type = function(t).type(), .forward = forward}, where);
}

}  // namespace

Tensor abs(const Tensor& t, Where where) { return each("abs", t, abs, where); }
Tensor sqrt(const Tensor& t, Where where) { return each("sqrt", t, sqrt, where); }
Tensor expm1(const Tensor& t, Where where) { return each("expm1", t, expm1, where); }
Tensor log(const Tensor& t, Where where) { return each("log", t, log, where); }
Tensor log1p(const Tensor& t, Where where) { return each("log1p", t, log1p, where); }
Tensor sin(const Tensor& t, Where where) { return each("sin", t, sin, where); }
Tensor cos(const Tensor& t, Where where) { return each("cos", t, cos, where); }
Tensor erf(const Tensor& t, Where where) { return each("erf", t, erf, where); }
Tensor sign(const Tensor& t, Where where) { return each("sign", t, sign, where); }
Tensor floor(const Tensor& t, Where where) { return each("floor", t, floor, where); }
Tensor round(const Tensor& t, Where where) { return each("round", t, round, where); }

Tensor square(const Tensor& t, Where where) {
  return detail::OpCall("square", {t}, where)
      .make({.type = t.type(),
             .forward = [](const Slots& s) { s.v = s.v1 * s.v1; },
             .backprop = [](const Slots& s) { s.g1 += 2 * s.g * s.v1; }});
}

Tensor rsqrt(const Tensor& t, Where where) {
  return unary_op(
      "rsqrt", t, [](const Slots& s) { s.v = 1 / sqrt(s.v1); },
      [](const Slots& s) { s.g1 -= 0.5 * s.g * s.v * s.v * s.v; }, where);
}

Tensor exp(const Tensor& t, Where where) {
  return unary_op(
      "exp", t, [](const Slots& s) { s.v = exp(s.v1); }, [](const Slots& s) { s.g1 += s.g * s.v; }, where);
}

Tensor clamp(const Tensor& t, ExactNumber low, ExactNumber high, Where where) {
  const detail::OpCall call("clamp", {t}, where);
  if (!(low <= high)) call.fail(text("no number lies between ", low, " and ", high));
  const bool bounds_are_whole = std::floor(low) == low && std::floor(high) == high;
  const ElementType type = arithmetic_type(t.type());
  // Integers saturate, so an infinite bound on the far side does no harm.
  const bool integers_lie_within = as_stored(type, low) >= low && as_stored(type, high) <= high;
  const bool keeps_integers = holds_integers(t.type()) && bounds_are_whole && integers_lie_within;
  const Expr lowest = keeps_integers ? detail::whole_if_possible(as_stored(type, low)) : Expr(low);
  const Expr highest = keeps_integers ? detail::whole_if_possible(as_stored(type, high)) : Expr(high);
  return call.make({.type = keeps_integers ? type : ElementType::f32,
                    .forward = [&](const Slots& s) { s.v = min(max(s.v1, lowest), highest); },
                    .backprop = [&](const Slots& s) { s.g1 += select(s.v == s.v1, s.g, 0); }});
}

Tensor cast(const Tensor& t, ElementType type, Where where) {
  return make_op({.name = "cast", .operands = {t}, .type = type, .forward = detail::copy}, where);
}

}  // namespace graft
