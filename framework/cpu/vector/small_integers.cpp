#include "framework/cpu/vector/small_integers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "framework/ir/integers.h"

namespace graft::cpu {
namespace {

using namespace ir;

constexpr double unbounded = std::numeric_limits<double>::infinity();

// Bounds the magnitude of the expression, and of every integer that flows into it.
double largest_magnitude(const Expr& expr, const Extents& space) {
  if (is_comparison(expr.op)) return 1;
  const auto of_argument = [&](size_t which) { return largest_magnitude(expr.args[which], space); };
  switch (expr.op) {
    case Op::constant:
      return std::abs(expr.number);
    case Op::position: {
      if (!expr.indices[0].lookups.empty()) return unbounded;
      const auto [low, high] = range(expr.indices[0], space);
      return static_cast<double>(std::max(-low, high));
    }
    case Op::load:
    case Op::pow:
      return unbounded;
    case Op::add:
    case Op::sub:
      return of_argument(0) + of_argument(1);
    case Op::mul:
    case Op::nonzero_mul:
      return std::max(of_argument(0), 1.0) * std::max(of_argument(1), 1.0);
    default:
      break;
  }
  double largest = 0;
  for (size_t i = 0; i < expr.args.size(); ++i) {
    if (is_value_argument(expr.op, i)) largest = std::max(largest, of_argument(i));
  }
  return largest;
}

}  // namespace

bool is_small_integer(const Expr& expr, const Extents& space) {
  return largest_magnitude(expr, space) < 0x1p24;
}

}  // namespace graft::cpu
