#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// Indices are integer tensors. A run that meets one outside its axis throws, and reads nothing out of bounds.
// Where indices repeat, gradients add up.

/// The rows of table [count, width] that the ids name: the ids' axes, and then `width` as an output axis.
Tensor embedding(const Tensor& table, const Tensor& ids, Where where = Where::current());

/// For axis 1, result[i][j][k] = t[i][indices[i][j][k]][k]. The result has the shape of the indices, which
/// have t's rank and are no larger than t on the other axes.
Tensor gather(const Tensor& t, int axis, const Tensor& indices, Where where = Where::current());

/// t, and then for axis 1, result[i][indices[i][j][k]][k] += source[i][j][k]. The source has the indices'
/// sizes.
Tensor scatter_add(const Tensor& t, int axis, const Tensor& indices, const Tensor& source,
                   Where where = Where::current());

/// The ids' axes, and then an output axis that is 1 at the id and 0 elsewhere.
Tensor one_hot(const Tensor& ids, const Size& classes, Where where = Where::current());

}  // namespace graft
