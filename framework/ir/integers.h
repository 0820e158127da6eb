#pragma once

#include <cstddef>

#include "framework/ir/expr.h"

/// Which values are integers. An operation on integers is exact, and a result outside i32 is an error. Any
/// other operation rounds its arguments and its result to f32.
namespace graft::ir {

/// Whether an i32 holds the number exactly.
bool fits_integer(double number);

/// A comparison gives an integer, 1 or 0, whatever it compares.
bool is_comparison(Op op);

/// Whether the operation has a form that works on integers. Division, for one, has none.
bool works_on_integers(Op op);

/// Whether the argument's value can reach the result. A condition's cannot, so its type does not matter.
bool is_value_argument(Op op, size_t argument);

bool gives_integer(const Expr& expr, const Nodes& nodes);

/// Whether `target accumulator= value` joins its two sides as integers, exactly. `count += 1` does.
/// `count += 0.5` and `count /= 2` work on floats, and truncate the result as they store it.
bool accumulates_on_integers(Accumulator accumulator, ElementType target, bool value_is_integer);

}  // namespace graft::ir
