#include "ops/activation.h"

#include <numbers>

#include "framework/tensor/op.h"

namespace graft {
namespace {

using Formula = std::function<Expr(const Slots&)>;

// The slope reads the operand or the result, whichever is cheaper to keep.
Tensor activation(const std::string& name, const Tensor& t, const Formula& value, const Formula& slope,
                  Where where) {
  return unary_op(
      name, t, [&](const Slots& s) { s.v = value(s); }, [&](const Slots& s) { s.g1 += s.g * slope(s); },
      where);
}

// The slope of x * sigmoid(f(x)). Where the sigmoid is flat, it does not matter that f' has overflowed.
Expr gated_slope(const Expr& x, const Expr& f, const Expr& f_slope) {
  const Expr gate = sigmoid(f);
  return gate + nonzero_mul(gate * (1 - gate), x * f_slope);
}

// The same for a steep f, whose slope would magnify the rounding of `1 - gate` in a second derivative.
Expr steeply_gated_slope(const Expr& x, const Expr& f, const Expr& f_slope) {
  const Expr tail = sigmoid(select(f > 0, -f, f));  // The smaller of gate and 1 - gate.
  return select(f > 0, 1 - tail, tail) + nonzero_mul(tail * (1 - tail), x * f_slope);
}

Expr normal_distribution(const Expr& x) { return 0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)); }
Expr normal_density(const Expr& x) {
  return exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

}  // namespace

Tensor relu(const Tensor& t, Where where) {
  return make_op({.name = "relu",
                  .operands = {t},
                  .type = arithmetic_type(t.type()),
                  .forward = [](const Slots& s) { s.v = relu(s.v1); },
                  .backprop = [](const Slots& s) { s.g1 += relu_gate(s.v, s.g); }},
                 where);
}

Tensor leaky_relu(const Tensor& t, double slope, Where where) {
  return activation(
      "leaky_relu", t, [&](const Slots& s) { return select(s.v1 > 0, s.v1, slope * s.v1); },
      [&](const Slots& s) { return select(s.v1 > 0, 1, slope); }, where);
}

Tensor elu(const Tensor& t, double alpha, Where where) {
  return activation(
      "elu", t, [&](const Slots& s) { return select(s.v1 > 0, s.v1, alpha * expm1(s.v1)); },
      [&](const Slots& s) { return select(s.v1 > 0, 1, alpha * exp(s.v1)); }, where);
}

Tensor sigmoid(const Tensor& t, Where where) {
  return activation(
      "sigmoid", t, [](const Slots& s) { return sigmoid(s.v1); },
      [](const Slots& s) { return s.v * (1 - s.v); }, where);
}

Tensor tanh(const Tensor& t, Where where) {
  return activation(
      "tanh", t, [](const Slots& s) { return tanh(s.v1); }, [](const Slots& s) { return 1 - s.v * s.v; },
      where);
}

Tensor silu(const Tensor& t, Where where) {
  return activation(
      "silu", t, [](const Slots& s) { return s.v1 * sigmoid(s.v1); },
      [](const Slots& s) { return gated_slope(s.v1, s.v1, 1); }, where);
}

Tensor softplus(const Tensor& t, Where where) {
  return activation(
      "softplus", t, [](const Slots& s) { return relu(s.v1) + log1p(exp(-abs(s.v1))); },
      [](const Slots& s) { return sigmoid(s.v1); }, where);
}

Tensor gelu(const Tensor& t, Where where) {
  const auto slope = [](const Expr& x) { return normal_distribution(x) + x * normal_density(x); };
  return make_op({.name = "gelu",
                  .operands = {t},
                  .forward = [](const Slots& s) { s.v = s.v1 * normal_distribution(s.v1); },
                  .backprop = [&](const Slots& s) { s.g1 += s.g * slope(s.v1); },
                  .traits = {.computes = {.name = StandardFunction::Name::gelu}}},
                 where);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and keeps its precision far below 0.
Tensor gelu_tanh(const Tensor& t, Where where) {
  constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double cubic = linear * 0.044715;  // The constant of the usual tanh approximation.
  const auto inner = [&](const Expr& x) { return x * (linear + cubic * (x * x)); };
  return activation(
      "gelu_tanh", t, [&](const Slots& s) { return s.v1 * sigmoid(inner(s.v1)); },
      [&](const Slots& s) {
        return steeply_gated_slope(s.v1, inner(s.v1), linear + 3 * cubic * (s.v1 * s.v1));
      },
      where);
}

}  // namespace graft
