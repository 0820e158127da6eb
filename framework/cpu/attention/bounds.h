#pragma once

#include <functional>
#include <limits>

#include "framework/ir/expr.h"

namespace graft::cpu::attention {

/// What is known of some values: they are all one number, which may be infinite, or lie between two finite
/// ones, or are unknown, and may then be NaN too.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  static Bounds exactly(double value) { return between(value, value); }
  /// Unknown if either is NaN, or if they differ and an f32 cannot hold both.
  static Bounds between(double low, double high);

  bool is_known() const { return low == high || high != std::numeric_limits<double>::infinity(); }
  bool is(double value) const { return low == value && high == value; }
  bool excludes_zero() const { return low > 0 || high < 0; }
  Bounds joined_with(const Bounds& other) const;
};

/// The bounds of an expression, given those of its loads and positions.
Bounds bounds_of(const ir::Expr& expr, const std::function<Bounds(const ir::Expr&)>& of_leaf);

/// The bounds of an operation on floats with two arguments.
Bounds bounds_of(ir::Op op, const Bounds& a, const Bounds& b);

}  // namespace graft::cpu::attention
