#include "framework/ir/integers.h"

namespace graft::ir {

bool fits_integer(double number) { return to_integer(number) == number; }

bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }

bool works_on_integers(Op op) {
  switch (op) {
    case Op::identity:
    case Op::neg:
    case Op::abs:
    case Op::sign:
    case Op::floor:
    case Op::relu:
    case Op::first:
    case Op::second:
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::pow:
    case Op::max:
    case Op::min:
    case Op::relu_gate:
    case Op::nonzero_gate:
    case Op::nonzero_mul:
    case Op::select:
      return true;
    default:
      return is_comparison(op);
  }
}

bool is_value_argument(Op op, size_t argument) {
  switch (op) {
    case Op::first:
      return argument == 0;
    case Op::second:
    case Op::relu_gate:
    case Op::nonzero_gate:
    case Op::select:
      return argument > 0;
    default:
      return true;
  }
}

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
