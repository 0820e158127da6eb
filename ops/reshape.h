#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// These take either element type. The compiler reads through them, and copies only where it must.

/// The same elements in the same stored order. One size may be `inferred`.
Tensor reshape(const Tensor& t, const Shape& shape, Where where = Where::current());
/// The leading sizes that span t's batch row, or the start of it, are the batch row. The rest are outputs.
Tensor reshape(const Tensor& t, const Sizes& sizes, Where where = Where::current());

/// Merges the axes from `first` to `last` into one, in the row of the first.
Tensor flatten(const Tensor& t, int first = 1, int last = -1, Where where = Where::current());
/// Splits an axis into several, in its row. One size may be `inferred`.
Tensor unflatten(const Tensor& t, int axis, const Sizes& sizes, Where where = Where::current());

/// Removes an axis of size 1, or adds one that gets this number. A new axis between the batch row and the
/// others joins the batch, but a new last axis never does.
Tensor squeeze(const Tensor& t, int axis, Where where = Where::current());
Tensor unsqueeze(const Tensor& t, int axis, Where where = Where::current());

/// Axis i of the result is axis order[i] of t. Each row keeps its number of axes.
Tensor permute(const Tensor& t, const std::vector<int>& order, Where where = Where::current());
Tensor swap_axes(const Tensor& t, int a, int b, Where where = Where::current());

/// Repeats t as a pointwise operator would against a tensor of this shape.
Tensor broadcast_to(const Tensor& t, const Shape& shape, Where where = Where::current());

}  // namespace graft
