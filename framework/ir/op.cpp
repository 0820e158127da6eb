// The table of scalar operations. The interpreter, the printer, constant folding, integer typing, derived
// backprop, vector code and ONNX export all read it.
#include "framework/ir/op.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "framework/base/elements.h"
#include "framework/ir/derivative_notation.h"

namespace graft::ir {
namespace table {
namespace {

double hadamard_sign(int32_t row, int32_t column) {
  return std::popcount(static_cast<uint32_t>(row & column)) % 2 == 0 ? 1 : -1;
}

using namespace derivative_notation;

// Unlike std::max and std::fmax, these pass NaN on from either side.
double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double smaller(double a, double b) { return a < b || std::isnan(a) ? a : b; }

double sign_of(double a) {
  if (a > 0) return 1;
  if (a < 0) return -1;
  return a;  // 0 or NaN
}

// Whether truncating a / b, which leaves this rest, has rounded it up.
bool rounds_up(double rest, double b) { return rest != 0 && (rest < 0) != (b < 0); }

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return rounds_up(rest, b) ? rest + b : rest;
}

// From the exact rest, as a / b may round up to a whole number: 1 holds 0.1 only 9 times.
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::nearbyint((a - rest) / b) - (rounds_up(rest, b) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

constexpr std::string_view no_onnx_node;

// A leaf's value and type come from what it holds.
constexpr OpInfo leaf(Op op, std::string_view name) {
  return {.op = op,
          .name = name,
          .arity = 0,
          .apply = nullptr,
          .derivatives = {},
          .on_integers = OnIntegers::as_floats,
          .onnx_node = no_onnx_node};
}

// In `derivatives`, a, b and c are the arguments, and g is the gradient of the result. slope(s) is g * s.
constexpr auto rows = std::to_array<OpInfo>({
    leaf(Op::constant, "constant"),
    leaf(Op::load, "load"),
    leaf(Op::position, "position"),
    leaf(Op::random, "random"),
    {.op = Op::identity,
     .name = "identity",
     .arity = 1,
     .apply = [](double a, double, double) { return a; },
     .derivatives = {g},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Identity"},
    {.op = Op::neg,
     .name = "neg",
     .arity = 1,
     .apply = [](double a, double, double) { return -a; },
     .derivatives = {-g},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Neg"},
    {.op = Op::abs,
     .name = "abs",
     .arity = 1,
     .apply = [](double a, double, double) { return std::abs(a); },
     .derivatives = {slope(of(Op::sign, a))},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Abs"},
    {.op = Op::sign,
     .name = "sign",
     .arity = 1,
     .apply = [](double a, double, double) { return sign_of(a); },
     .derivatives = {zero},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Sign"},
    {.op = Op::floor,
     .name = "floor",
     .arity = 1,
     .apply = [](double a, double, double) { return std::floor(a); },
     .derivatives = {zero},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Floor"},
    {.op = Op::round,
     .name = "round",
     .arity = 1,
     .apply = [](double a, double, double) { return std::nearbyint(a); },
     .derivatives = {zero},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Round"},
    {.op = Op::to_bf16,
     .name = "to_bf16",
     .arity = 1,
     .apply = [](double a, double, double) { return as_stored(ElementType::bf16, a); },
     .derivatives = {zero},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = ""},
    {.op = Op::relu,
     .name = "relu",
     .arity = 1,
     .apply = [](double a, double, double) { return larger(a, 0); },
     .derivatives = {of(Op::relu_gate, a, g)},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Relu"},
    {.op = Op::sqrt,
     .name = "sqrt",
     .arity = 1,
     .apply = [](double a, double, double) { return std::sqrt(a); },
     .derivatives = {slope(0.5 / result)},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Sqrt",
     .cost = OpCost::heavy},
    {.op = Op::exp,
     .name = "exp",
     .arity = 1,
     .apply = [](double a, double, double) { return std::exp(a); },
     .derivatives = {slope(result)},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Exp",
     .cost = OpCost::heavy},
    {.op = Op::expm1,
     .name = "expm1",
     .arity = 1,
     .apply = [](double a, double, double) { return std::expm1(a); },
     .derivatives = {slope(of(Op::exp, a))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = no_onnx_node,
     .cost = OpCost::heavy},
    {.op = Op::log,
     .name = "log",
     .arity = 1,
     .apply = [](double a, double, double) { return std::log(a); },
     .derivatives = {slope(1 / a)},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Log",
     .cost = OpCost::heavy},
    {.op = Op::log1p,
     .name = "log1p",
     .arity = 1,
     .apply = [](double a, double, double) { return std::log1p(a); },
     .derivatives = {slope(1 / (1 + a))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = no_onnx_node,
     .cost = OpCost::heavy},
    {.op = Op::tanh,
     .name = "tanh",
     .arity = 1,
     .apply = [](double a, double, double) { return std::tanh(a); },
     .derivatives = {slope(1 - result * result)},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Tanh",
     .cost = OpCost::heavy},
    {.op = Op::sigmoid,
     .name = "sigmoid",
     .arity = 1,
     .apply = [](double a, double, double) { return 1 / (1 + std::exp(-a)); },
     .derivatives = {slope(result * (1 - result))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Sigmoid",
     .cost = OpCost::heavy},
    {.op = Op::erf,
     .name = "erf",
     .arity = 1,
     .apply = [](double a, double, double) { return std::erf(a); },
     .derivatives = {slope(2 * std::numbers::inv_sqrtpi * of(Op::exp, -a* a))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Erf",
     .cost = OpCost::heavy},
    {.op = Op::sin,
     .name = "sin",
     .arity = 1,
     .apply = [](double a, double, double) { return std::sin(a); },
     .derivatives = {slope(of(Op::cos, a))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Sin",
     .cost = OpCost::heavy},
    {.op = Op::cos,
     .name = "cos",
     .arity = 1,
     .apply = [](double a, double, double) { return std::cos(a); },
     .derivatives = {slope(-of(Op::sin, a))},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Cos",
     .cost = OpCost::heavy},
    {.op = Op::first,
     .name = "first",
     .arity = 2,
     .apply = [](double a, double, double) { return a; },
     .derivatives = {g, zero},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node,
     .untyped_argument = 1},
    {.op = Op::second,
     .name = "second",
     .arity = 2,
     .apply = [](double, double b, double) { return b; },
     .derivatives = {zero, g},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node,
     .untyped_argument = 0},
    {.op = Op::add,
     .name = "+",
     .arity = 2,
     .apply = [](double a, double b, double) { return a + b; },
     .derivatives = {g, g},
     .on_integers = OnIntegers::exact,
     .onnx_node = "Add"},
    {.op = Op::sub,
     .name = "-",
     .arity = 2,
     .apply = [](double a, double b, double) { return a - b; },
     .derivatives = {g, -g},
     .on_integers = OnIntegers::exact,
     .onnx_node = "Sub"},
    {.op = Op::mul,
     .name = "*",
     .arity = 2,
     .apply = [](double a, double b, double) { return a * b; },
     .derivatives = {slope(b), slope(a)},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Mul"},
    {.op = Op::div,
     .name = "/",
     .arity = 2,
     .apply = [](double a, double b, double) { return a / b; },
     .derivatives = {slope(1 / b), slope(-result / b)},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = "Div"},
    {.op = Op::floor_divide,
     .name = "floor_divide",
     .arity = 2,
     .apply = [](double a, double b, double) { return floored_quotient(a, b); },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::exact,
     .onnx_node = no_onnx_node,
     .cost = OpCost::heavy},
    {.op = Op::remainder,
     .name = "remainder",
     .arity = 2,
     .apply = [](double a, double b, double) { return floored_remainder(a, b); },
     .derivatives = {g, slope(-of(Op::floor_divide, a, b))},
     .on_integers = OnIntegers::exact,
     .onnx_node = no_onnx_node,
     .cost = OpCost::heavy},
    // The slopes are 0, and not NaN, for an exponent of 0 and for a base of 0.
    {.op = Op::pow,
     .name = "pow",
     .arity = 2,
     .apply = [](double a, double b, double) { return std::pow(a, b); },
     .derivatives = {slope(of(Op::nonzero_mul, b, of(Op::pow, a, b - 1))),
                     slope(of(Op::nonzero_mul, (a != 0) * result, of(Op::log, a)))},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Pow"},
    // At a tie, each argument gets half of the gradient.
    {.op = Op::max,
     .name = "max",
     .arity = 2,
     .apply = [](double a, double b, double) { return larger(a, b); },
     .derivatives = {slope((a > b) + 0.5 * (a == b)), slope((b > a) + 0.5 * (b == a))},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Max"},
    {.op = Op::min,
     .name = "min",
     .arity = 2,
     .apply = [](double a, double b, double) { return smaller(a, b); },
     .derivatives = {slope((a < b) + 0.5 * (a == b)), slope((b < a) + 0.5 * (b == a))},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = "Min"},
    {.op = Op::relu_gate,
     .name = "relu_gate",
     .arity = 2,
     .apply = [](double a, double b, double) { return a > 0 ? b : 0; },
     .derivatives = {zero, of(Op::relu_gate, a, g)},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node,
     .untyped_argument = 0},
    {.op = Op::nonzero_gate,
     .name = "nonzero_gate",
     .arity = 2,
     .apply = [](double a, double b, double) { return a != 0 ? b : 0; },
     .derivatives = {zero, of(Op::nonzero_gate, a, g)},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node,
     .untyped_argument = 0},
    // Where a is 0, nothing flows to b, not even NaN.
    {.op = Op::nonzero_mul,
     .name = "nonzero_mul",
     .arity = 2,
     .apply = [](double a, double b, double) { return a != 0 ? a * b : 0; },
     .derivatives = {slope(b), of(Op::nonzero_gate, a, slope(a))},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node},
    {.op = Op::hadamard,
     .name = "hadamard",
     .arity = 2,
     .apply = [](double a, double b, double) { return hadamard_sign(to_integer(a), to_integer(b)); },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = ""},
    {.op = Op::less,
     .name = "<",
     .arity = 2,
     .apply = [](double a, double b, double) { return a < b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = "Less"},
    {.op = Op::less_equal,
     .name = "<=",
     .arity = 2,
     .apply = [](double a, double b, double) { return a <= b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = "LessOrEqual"},
    {.op = Op::greater,
     .name = ">",
     .arity = 2,
     .apply = [](double a, double b, double) { return a > b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = "Greater"},
    {.op = Op::greater_equal,
     .name = ">=",
     .arity = 2,
     .apply = [](double a, double b, double) { return a >= b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = "GreaterOrEqual"},
    {.op = Op::equal,
     .name = "==",
     .arity = 2,
     .apply = [](double a, double b, double) { return a == b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = "Equal"},
    {.op = Op::not_equal,
     .name = "!=",
     .arity = 2,
     .apply = [](double a, double b, double) { return a != b ? 1.0 : 0.0; },
     .derivatives = {zero, zero},
     .on_integers = OnIntegers::compares,
     .onnx_node = no_onnx_node},
    {.op = Op::select,
     .name = "select",
     .arity = 3,
     .apply = [](double a, double b, double c) { return a != 0 ? b : c; },
     .derivatives = {zero, of(Op::select, a, g, 0), of(Op::select, a, 0, g)},
     .on_integers = OnIntegers::exact_if_needed,
     .onnx_node = no_onnx_node,
     .untyped_argument = 0},
    {.op = Op::mul_add,
     .name = "mul_add",
     .arity = 3,
     .apply = [](double a, double b, double c) { return a * b + c; },
     .derivatives = {slope(b), slope(a), g},
     .on_integers = OnIntegers::as_floats,
     .onnx_node = no_onnx_node},
});

constexpr bool follows_the_enum() {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].op != static_cast<Op>(i)) return false;
  }
  return rows.size() == op_count;
}
static_assert(follows_the_enum(), "the table needs one row for each Op, in the same order");

constexpr bool has_all_derivatives(const OpInfo& row) {
  for (size_t argument = 0; argument < max_arity; ++argument) {
    const bool is_stated = row.derivatives[argument].kind != Derivative::Kind::unstated;
    if (is_stated != (argument < row.arity)) return false;
  }
  return true;
}
static_assert(std::ranges::all_of(rows, has_all_derivatives),
              "each argument needs a derivative: an expression, `zero` or `none`");

}  // namespace
}  // namespace table

const OpInfo& op_info(Op op) { return table::rows.at(static_cast<size_t>(op)); }

const AccumulatorInfo& accumulator_info(Accumulator accumulator) {
  // In the order of Accumulator.
  static constexpr auto accumulators = std::to_array<AccumulatorInfo>({
      {.op = Op::second, .neutral = 0, .any_order = false},
      {.op = Op::add, .neutral = 0, .any_order = true},
      {.op = Op::sub, .neutral = 0, .any_order = true},
      {.op = Op::mul, .neutral = 1, .any_order = true},
      {.op = Op::div, .neutral = 1, .any_order = true},
      {.op = Op::pow, .neutral = 1, .any_order = false},
      {.op = Op::relu_gate, .neutral = 1, .any_order = false},
      {.op = Op::max, .neutral = -INFINITY, .any_order = true},
      {.op = Op::min, .neutral = INFINITY, .any_order = true},
  });
  return accumulators.at(static_cast<size_t>(accumulator));
}

int32_t to_integer(double value) { return to_stored<int32_t>(value); }

}  // namespace graft::ir
