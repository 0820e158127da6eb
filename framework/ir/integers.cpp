#include "framework/ir/integers.h"

#include <utility>

#include "framework/base/elements.h"
#include "framework/ir/visit.h"

namespace graft::ir {

bool fits_integer(double number) { return to_integer(number) == number; }

bool is_comparison(Op op) { return op_info(op).on_integers == OnIntegers::compares; }

bool works_on_integers(Op op) { return op_info(op).on_integers != OnIntegers::as_floats; }

bool is_value_argument(Op op, size_t argument) { return op_info(op).untyped_argument != argument; }

bool is_floored_division(Op op) { return op == Op::floor_divide || op == Op::remainder; }

bool gives_integer(const Expr& expr, const Nodes& nodes) {
  switch (expr.op) {
    case Op::constant:
      return expr.is_i64 || fits_integer(expr.number);
    case Op::load:
      return holds_integers(nodes[expr.access.node].type);
    case Op::position:
      return true;
    default:
      return expr.on_integers || is_comparison(expr.op);
  }
}

bool gives_i64(const Expr& expr, const Nodes& nodes) {
  if (expr.is_load()) return nodes[expr.access.node].type == ElementType::i64;
  return expr.is_i64 && !is_comparison(expr.op);
}

bool has_i64_argument(const Expr& operation, const Nodes& nodes) {
  for (size_t i = 0; i < operation.args.size(); ++i) {
    if (is_value_argument(operation.op, i) && gives_i64(operation.args[i], nodes)) return true;
  }
  return false;
}

Expr integer_constant(int64_t number) {
  if (std::in_range<int32_t>(number)) return constant(static_cast<double>(number));
  return {.op = Op::constant, .number = static_cast<double>(number), .is_i64 = true, .integer = number};
}

ExactNumber exact_number(const Expr& constant) {
  return constant.is_i64 ? static_cast<ExactNumber>(constant.integer) : constant.number;
}

int64_t integer_neutral(Accumulator accumulator, ElementType target) {
  const double neutral = accumulator_info(accumulator).neutral;
  return target == ElementType::i64 ? to_stored<int64_t>(neutral) : to_integer(neutral);
}

bool needs_64_bits(const Assignment& assignment, const Nodes& nodes) {
  if (nodes[assignment.target.node].type == ElementType::i64) return true;
  return any_part(assignment.value, [&](const Expr& expr) {
    return expr.is_i64 || gives_i64(expr, nodes) || (expr.on_integers && is_floored_division(expr.op));
  });
}

bool accumulates_on_integers(Accumulator accumulator, ElementType target, bool value_is_integer) {
  return holds_integers(target) && value_is_integer && works_on_integers(accumulator_info(accumulator).op);
}

}  // namespace graft::ir
