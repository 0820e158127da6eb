#pragma once

#include <concepts>

#include "ops/operand.h"

namespace graft {

// Operands broadcast as in NumPy, or else row by row. Integers with integers give integers, but for `/`, and
// a run throws if one overflows. With a float, be it a number such as 2.0, the result is f32. None of these
// asks for a shape, so the shapes of parameters stay open to inference.

Tensor operator+(const Tensor& a, const Operand& b);
Tensor operator-(const Tensor& a, const Operand& b);
Tensor operator*(const Tensor& a, const Operand& b);
Tensor operator/(const Tensor& a, const Operand& b);
Tensor operator+(double a, const Operand& b);
Tensor operator-(double a, const Operand& b);
Tensor operator*(double a, const Operand& b);
Tensor operator/(double a, const Operand& b);
Tensor operator-(const Tensor& t);

namespace detail {
Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
}  // namespace detail

// So that `1 + ids` is no float.
Tensor operator+(std::integral auto a, const Operand& b) { return detail::add(a, b); }
Tensor operator-(std::integral auto a, const Operand& b) { return detail::subtract(a, b); }
Tensor operator*(std::integral auto a, const Operand& b) { return detail::multiply(a, b); }

/// Where the base is 0, the exponent's gradient is 0. Where the exponent is 0, so is the base's.
/// The result is f32 if the base is a number, or the exponent a negative one.
Tensor pow(const Tensor& base, const Operand& exponent);
Tensor pow(double base, const Operand& exponent);

/// a / b rounded down, and what that leaves, which has b's sign: Python's `//` and `%`. They are exact on
/// integers, where a divisor of 0 makes the run throw. The gradient of `floor_divide` is 0.
Tensor floor_divide(const Tensor& a, const Operand& b);
Tensor remainder(const Tensor& a, const Operand& b);

/// These pass NaN on. Operands that tie share the gradient.
Tensor maximum(const Tensor& a, const Operand& b);
Tensor minimum(const Tensor& a, const Operand& b);

/// Comparisons give 1 or 0 in f32, and have no gradient. Beside integers, they count as integers:
/// `ids * (ids > 0)` is i32.
Tensor operator<(const Tensor& a, const Operand& b);
Tensor operator<=(const Tensor& a, const Operand& b);
Tensor operator>(const Tensor& a, const Operand& b);
Tensor operator>=(const Tensor& a, const Operand& b);
Tensor equal(const Tensor& a, const Operand& b);
Tensor not_equal(const Tensor& a, const Operand& b);

/// `yes` where the condition is not 0, else `no`. A NaN in the branch not taken reaches no value or gradient.
Tensor where(const Tensor& condition, const Operand& yes, const Operand& no);

}  // namespace graft
