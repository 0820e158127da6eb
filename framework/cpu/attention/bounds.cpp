#include "framework/cpu/attention/bounds.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "framework/ir/integers.h"

namespace graft::cpu::attention {
namespace {

using ir::Op;

constexpr Bounds zero{.low = 0, .high = 0};
constexpr Bounds zero_to_one{.low = 0, .high = 1};

Bounds as_floats(const Bounds& bounds) {
  return Bounds::between(static_cast<float>(bounds.low), static_cast<float>(bounds.high));
}

// Whether the operation only rises or only falls with each argument, while the other stays the same.
bool is_monotonic(Op op, const Bounds& b) {
  constexpr std::array always{Op::identity, Op::neg,  Op::floor,     Op::relu,    Op::exp,
                              Op::tanh,     Op::erf,  Op::sigmoid,   Op::add,     Op::sub,
                              Op::mul,      Op::max,  Op::min,       Op::greater, Op::greater_equal,
                              Op::less,     Op::sign, Op::less_equal};
  return std::ranges::count(always, op) > 0 || (op == Op::div && b.excludes_zero());
}

Bounds at_corners(Op op, const Bounds& a, const Bounds& b) {
  const auto at = [&](double x, double y) { return Bounds::exactly(ir::op_info(op).apply(x, y, 0)); };
  if (b.low == b.high) return at(a.low, b.low).joined_with(at(a.high, b.low));
  const Bounds at_low = at(a.low, b.low).joined_with(at(a.low, b.high));
  return at_low.joined_with(at(a.high, b.low)).joined_with(at(a.high, b.high));
}

Bounds before_rounding(Op op, const Bounds& a, const Bounds& b) {
  if (op == Op::nonzero_gate) return a.is(0) ? zero : zero.joined_with(b);
  if (op == Op::nonzero_mul) return a.is(0) ? zero : zero.joined_with(before_rounding(Op::mul, a, b));
  if (op == Op::relu_gate) return a.high <= 0 ? zero : zero.joined_with(b);

  const Bounds any = ir::is_comparison(op) ? zero_to_one : Bounds{};
  if (!a.is_known() || !b.is_known()) return any;
  const bool are_numbers = a.low == a.high && b.low == b.high;
  const bool lie_apart = a.high < b.low || b.high < a.low;
  const bool is_decided = are_numbers || is_monotonic(op, b) || (ir::is_comparison(op) && lie_apart);
  return is_decided ? at_corners(op, a, b) : any;
}

}  // namespace

Bounds Bounds::between(double low, double high) {
  constexpr double largest = std::numeric_limits<float>::max();
  const bool are_finite = std::abs(low) <= largest && std::abs(high) <= largest;
  return low == high || are_finite ? Bounds{.low = low, .high = high} : Bounds{};
}

Bounds Bounds::joined_with(const Bounds& other) const {
  return between(std::min(low, other.low), std::max(high, other.high));
}

Bounds bounds_of(Op op, const Bounds& a, const Bounds& b) {
  return as_floats(before_rounding(op, as_floats(a), as_floats(b)));
}

Bounds bounds_of(const ir::Expr& expr, const std::function<Bounds(const ir::Expr&)>& of_leaf) {
  if (expr.is_constant()) return Bounds::exactly(expr.number);
  if (expr.op == Op::random) return zero_to_one;
  if (expr.args.empty()) return of_leaf(expr);

  const Bounds a = bounds_of(expr.args[0], of_leaf);
  if (expr.op == Op::select) {
    if (a.is(0)) return bounds_of(expr.if_false(), of_leaf);
    const Bounds if_true = bounds_of(expr.if_true(), of_leaf);
    return a.excludes_zero() ? if_true : if_true.joined_with(bounds_of(expr.if_false(), of_leaf));
  }
  if (expr.args.size() > 2) return {};
  const Bounds b = expr.args.size() == 2 ? bounds_of(expr.right(), of_leaf) : zero;
  return expr.on_integers ? before_rounding(expr.op, a, b) : bounds_of(expr.op, a, b);
}

}  // namespace graft::cpu::attention
