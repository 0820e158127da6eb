#include "framework/ir/product.h"

#include <cmath>
#include <vector>

namespace graft::ir {
namespace {

// Whether the expression only multiplies loads and numbers. Lists the loads, and multiplies the numbers up.
bool collect_factors(const Expr& expr, std::vector<const Access*>& loads, double& factor) {
  switch (expr.op) {
    case Op::constant:
      factor *= expr.number;
      return true;
    case Op::load:
      loads.push_back(&expr.access);
      return true;
    case Op::neg:
      factor = -factor;
      return collect_factors(expr.operand(), loads, factor);
    case Op::mul:
      return collect_factors(expr.left(), loads, factor) && collect_factors(expr.right(), loads, factor);
    case Op::div:
      if (!expr.right().is_constant()) return false;
      factor /= expr.right().number;
      return collect_factors(expr.left(), loads, factor);
    default:
      return false;
  }
}

}  // namespace

std::optional<Product> as_product(const Assignment& assignment, const Nodes& nodes) {
  const bool adds = assignment.accumulator == Accumulator::add;
  const bool subtracts = assignment.accumulator == Accumulator::sub;
  if (!adds && !subtracts) return std::nullopt;

  std::vector<const Access*> loads;
  loads.reserve(2);
  double factor = adds ? 1 : -1;
  if (!collect_factors(assignment.value, loads, factor)) return std::nullopt;
  if (loads.size() != 2 || !std::isnormal(factor)) return std::nullopt;

  const Product found{.a = *loads.front(), .b = *loads.back(), .factor = factor};
  if (!holds_full_floats(nodes[assignment.target.node].type)) return std::nullopt;
  for (const Access* access : {&found.a, &found.b, &assignment.target}) {
    if (!holds_floats(nodes[access->node].type) || gathers(*access)) return std::nullopt;
  }
  return found;
}

}  // namespace graft::ir
