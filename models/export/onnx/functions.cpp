#include "models/export/onnx/functions.h"

namespace graft::to_onnx {
namespace {

// log(u) / (u - 1), which is 1 at 1. It is so flat there that the rounding of u does not show (Kahan's
// trick).
Spread log_slope(const Space& space, const Spread& u) {
  const Spread one = space.number(1);
  const Spread slope = space.apply("Div", {space.apply("Log", {u}), space.apply("Sub", {u, one})});
  return space.apply("Where", {space.apply("Equal", {u, one}, Type::boolean), one, slope});
}

// From 1 on, the plain formulas lose nothing, and they are right at the infinities.
Spread where_small(const Space& space, const Spread& x, const Spread& small, const Spread& plain) {
  const Spread is_small = space.apply("Less", {space.apply("Abs", {x}), space.number(1)}, Type::boolean);
  return space.apply("Where", {is_small, small, plain});
}

}  // namespace

Spread log1p_of(const Space& space, const Spread& x) {
  const Spread sum = space.apply("Add", {x, space.number(1)});
  const Spread small = space.apply("Mul", {x, log_slope(space, sum)});
  return where_small(space, x, small, space.apply("Log", {sum}));
}

Spread expm1_of(const Space& space, const Spread& x) {
  const Spread power = space.apply("Exp", {x});
  const Spread small = space.apply("Div", {x, log_slope(space, power)});
  return where_small(space, x, small, space.apply("Sub", {power, space.number(1)}));
}

// ONNX Runtime's Sigmoid is off by up to 1e-7, which is several times the whole value at -18.
Spread sigmoid_of(const Space& space, const Spread& x) {
  const Spread one = space.number(1);
  const Spread odds_against = space.apply("Exp", {space.apply("Neg", {x})});
  return space.apply("Div", {one, space.apply("Add", {odds_against, one})});
}

// ONNX Runtime's Tanh reaches 1.0000001, which would make sqrt(1 - tanh^2) NaN.
Spread tanh_of(const Space& space, const Spread& x) {
  return space.apply("Clip", {space.apply("Tanh", {x}), space.number(-1), space.number(1)});
}

}  // namespace graft::to_onnx
