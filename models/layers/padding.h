#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// x [n, length, width], with 0 for whatever is NaN, infinite or huge beyond a sample's length. Hiding the
/// padding later is not enough: a weight's gradient multiplies all of x, and 0 times NaN is NaN.
/// `offset`, an optional integer scalar, is where in the sequence x starts.
Tensor with_harmless_padding(const Tensor& x, const Tensor& lengths, const Tensor& offset = {},
                             Where where = Where::current());

}  // namespace graft
