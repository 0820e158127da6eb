#pragma once

#include <cstddef>

#include "framework/base/exact_number.h"
#include "framework/ir/code.h"

/// Which values are integers. An operation on integers is exact, and a result outside its type, i32 or
/// i64, is an error. Any other operation rounds its arguments and its result to f32.
namespace graft::ir {

/// Whether an i32 holds the number exactly.
bool fits_integer(double number);

/// A comparison gives an integer, 1 or 0, whatever it compares.
bool is_comparison(Op op);

/// Whether the operation has a form that works on integers. Division, for one, has none.
bool works_on_integers(Op op);

/// Whether the argument's value can reach the result. A condition's cannot, so its type does not matter.
bool is_value_argument(Op op, size_t argument);

/// Whether it is `floor_divide` or `remainder`, for which an integer divisor of 0 is an error.
bool is_floored_division(Op op);

/// Of either size.
bool gives_integer(const Expr& expr, const Nodes& nodes);
bool gives_i64(const Expr& expr, const Nodes& nodes);

/// Whether one of the operation's value arguments gives i64, so that on integers it must work on those too.
bool has_i64_argument(const Expr& operation, const Nodes& nodes);

/// An i32 if that holds it, and else an i64.
Expr integer_constant(int64_t number);

/// A constant's value, before any rounding.
ExactNumber exact_number(const Expr& constant);

/// What a reset writes to a node of integers, before a narrow one saturates it.
int64_t integer_neutral(Accumulator accumulator, ElementType target);

/// Whether it reads, computes or writes values of i64, or divides integers. Such a statement shares its loop
/// with no other, and is no part of an attention. An index that is read from i64 does not count.
bool needs_64_bits(const Assignment& assignment, const Nodes& nodes);

/// Whether `target accumulator= value` joins its two sides as integers, exactly. `count += 1` does.
/// `count += 0.5` and `count /= 2` work on floats, and truncate the result as they store it.
bool accumulates_on_integers(Accumulator accumulator, ElementType target, bool value_is_integer);

}  // namespace graft::ir
