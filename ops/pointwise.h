#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// Functions of each element. None asks for a shape. `abs`, `square`, `sign`, `floor` and `round` of
// integers are integers, and so is `clamp` between whole or infinite bounds.

Tensor abs(const Tensor& t, Where where = Where::current());
Tensor square(const Tensor& t, Where where = Where::current());
Tensor sqrt(const Tensor& t, Where where = Where::current());
/// 1 / sqrt(t)
Tensor rsqrt(const Tensor& t, Where where = Where::current());
Tensor exp(const Tensor& t, Where where = Where::current());
Tensor expm1(const Tensor& t, Where where = Where::current());
Tensor log(const Tensor& t, Where where = Where::current());
Tensor log1p(const Tensor& t, Where where = Where::current());
Tensor sin(const Tensor& t, Where where = Where::current());
Tensor cos(const Tensor& t, Where where = Where::current());
Tensor erf(const Tensor& t, Where where = Where::current());

/// Their gradients are 0.
Tensor sign(const Tensor& t, Where where = Where::current());
Tensor floor(const Tensor& t, Where where = Where::current());
/// A tie goes to the even integer.
Tensor round(const Tensor& t, Where where = Where::current());

/// The gradient flows where low <= t <= high. Either bound may be infinite.
Tensor clamp(const Tensor& t, ExactNumber low, ExactNumber high, Where where = Where::current());

/// To integers, it rounds towards zero, saturates, and makes NaN 0, but an i64 that does not fit in i32 makes
/// the run throw. To bool, all but 0 gives 1. To bf16 and f16, it rounds to the nearest. From floats to
/// floats, the gradient passes through unrounded.
Tensor cast(const Tensor& t, ElementType type, Where where = Where::current());

}  // namespace graft
