#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// The shapes of weights stay open to inference.

/// Composes: contracts a's input row with b's output row. Batch rows broadcast. If a has no input row, or one
/// of another rank than b's output row, it is NumPy's product of the stored axes.
Tensor matmul(const Tensor& a, const Tensor& b, Where where = Where::current());

/// Swaps the input and output rows, or the two axes of a matrix that has both in one row. Any other tensor of
/// two or more axes is an error: see `swap_axes`.
Tensor transpose(const Tensor& t, Where where = Where::current());

/// x [..., in] times weight [out, in], plus bias [out] if there is one: [..., out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, Where where = Where::current());

}  // namespace graft
