#include "framework/cpu/vector/small_integers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "framework/cpu/vector/f32_format.h"
#include "framework/ir/integers.h"

namespace graft::cpu {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

double largest_position(const ir::Index& index, const ir::Extents& space) {
  if (!index.lookups.empty()) return unbounded;
  const auto [low, high] = ir::range(index, space);
  return static_cast<double>(std::max(-low, high));
}

// Bounds the magnitude of the expression, and of every integer that flows into it.
double largest_magnitude(const ir::Expr& expr, const ir::Extents& space) {
  using ir::Op;
  if (ir::is_comparison(expr.op)) return 1;
  const auto of_argument = [&](size_t which) { return largest_magnitude(expr.args[which], space); };
  switch (expr.op) {
    case Op::constant:
      return std::abs(expr.number);
    case Op::position:
      return largest_position(expr.indices[0], space);
    case Op::add:
    case Op::sub:
      return of_argument(0) + of_argument(1);
    case Op::mul:
    case Op::nonzero_mul:
      // A factor of 0 must not hide a large one.
      return std::max(of_argument(0), 1.0) * std::max(of_argument(1), 1.0);
    case Op::identity:
    case Op::neg:
    case Op::abs:
    case Op::sign:
    case Op::floor:
    case Op::round:
    case Op::relu:
    case Op::first:
      return of_argument(0);
    case Op::second:
    case Op::relu_gate:
    case Op::nonzero_gate:
      return of_argument(1);
    case Op::max:
    case Op::min:
      return std::max(of_argument(0), of_argument(1));
    case Op::select:
      return std::max(of_argument(1), of_argument(2));
    default:
      return unbounded;  // A load, a power, or any other operation.
  }
}

}  // namespace

bool is_small_integer(const ir::Expr& expr, const ir::Extents& space) {
  return largest_magnitude(expr, space) < static_cast<double>(f32_exact_integers);
}

}  // namespace graft::cpu
