#include "framework/compile/rows/linearity.h"

#include <algorithm>

#include "framework/ir/visit.h"

namespace graft::compile {

using namespace ir;

bool is_linear_in(const std::set<NodeId>& variables, const Expr& expr) {
  const auto linear = [&](const Expr& part) { return is_linear_in(variables, part); };
  const auto fixed = [&](const Expr& part) {
    return !any_part(part, [&](const NodeId& node) { return variables.contains(node); });
  };
  switch (expr.op) {
    case Op::constant:
      return expr.is_constant(0);
    case Op::load:
      return variables.contains(expr.access.node);
    case Op::neg:
    case Op::add:
    case Op::sub:
      return std::ranges::all_of(expr.args, linear);
    case Op::mul:
    case Op::nonzero_mul:
      return fixed(expr.left()) ? linear(expr.right()) : linear(expr.left()) && fixed(expr.right());
    case Op::div:
      return linear(expr.left()) && fixed(expr.right());
    case Op::relu_gate:
      return fixed(expr.left()) && linear(expr.right());
    case Op::nonzero_gate: {
      // Backprop gates a multiple of a gradient by that gradient, which only keeps NaN out.
      const bool has_only_the_gate = !any_part(expr.right(), [&](const Access& read) {
        return variables.contains(read.node) && !(expr.left().is_load() && read == expr.left().access);
      });
      return (fixed(expr.left()) || has_only_the_gate) && linear(expr.right());
    }
    case Op::select:
      return fixed(expr.condition()) && linear(expr.if_true()) && linear(expr.if_false());
    default:
      return false;
  }
}

}  // namespace graft::compile
