#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// t, and then for axis 1, result[i][indices[i][j][k]][k] = source[i][j][k]. The indices are as `gather`'s,
/// and the source has their sizes. Where indices repeat, the last one wins, and it alone gets a gradient.
Tensor scatter(const Tensor& t, int axis, const Tensor& indices, const Tensor& source,
               Where where = Where::current());

/// The same with one number for all.
Tensor scatter(const Tensor& t, int axis, const Tensor& indices, ExactNumber value,
               Where where = Where::current());

}  // namespace graft
