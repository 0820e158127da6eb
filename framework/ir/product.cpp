#include "framework/ir/product.h"

#include <cmath>

namespace graft::compile {
namespace {

using namespace ir;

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
      return collect_factors(expr.args[0], loads, factor);
    case Op::mul:
      return collect_factors(expr.args[0], loads, factor) && collect_factors(expr.args[1], loads, factor);
    case Op::div:
      factor /= expr.args[1].number;
      return expr.args[1].op == Op::constant && collect_factors(expr.args[0], loads, factor);
    default:
      return false;
  }
}

}  // namespace

std::optional<Product> as_product(const Assignment& assignment, const Nodes& nodes) {
  if (assignment.accumulator != Accumulator::add && assignment.accumulator != Accumulator::sub)
    return std::nullopt;
  std::vector<const Access*> accesses;
  double factor = assignment.accumulator == Accumulator::add ? 1 : -1;
  if (!collect_factors(assignment.value, accesses, factor) || accesses.size() != 2 || !std::isnormal(factor))
    return std::nullopt;
  accesses.push_back(&assignment.target);
  for (const Access* access : accesses) {
    if (nodes[access->node].type != ElementType::f32 || gathers(*access)) return std::nullopt;
  }
  return Product{*accesses[0], *accesses[1], factor};
}

}  // namespace graft::compile
