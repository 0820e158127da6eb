#include "framework/ir/integers.h"

namespace graft::ir {

bool fits_integer(double number) { return to_integer(number) == number; }

bool is_comparison(Op op) { return op_info(op).on_integers == OnIntegers::compares; }

bool works_on_integers(Op op) { return op_info(op).on_integers != OnIntegers::as_floats; }

bool is_value_argument(Op op, size_t argument) { return op_info(op).untyped_argument != argument; }

bool gives_integer(const Expr& expr, const Nodes& nodes) {
  switch (expr.op) {
    case Op::constant:
      return fits_integer(expr.number);
    case Op::load:
      return holds_integers(nodes[expr.access.node].type);
    case Op::position:
      return true;
    default:
      return expr.on_integers || is_comparison(expr.op);
  }
}

bool accumulates_on_integers(Accumulator accumulator, ElementType target, bool value_is_integer) {
  return holds_integers(target) && value_is_integer && works_on_integers(accumulator_info(accumulator).op);
}

}  // namespace graft::ir
