#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// The logarithm of the gamma function's magnitude. It is +inf at 0 and at the negative whole numbers.
Tensor lgamma(const Tensor& t, Where where = Where::current());

/// The derivative of `lgamma`. It is -inf at 0, and NaN at the negative whole numbers.
Tensor digamma(const Tensor& t, Where where = Where::current());

}  // namespace graft
