#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// Here one list of integers, [count], names whole slices of an axis. A run throws if one is outside it.

/// For axis 1, result[i][j][k] = t[i][indices[j]][k].
Tensor index_select(const Tensor& t, int axis, const Tensor& indices, Where where = Where::current());

/// t, and then for axis 1, result[i][indices[j]][k] += source[i][j][k].
Tensor index_add(const Tensor& t, int axis, const Tensor& indices, const Tensor& source,
                 Where where = Where::current());

// Row i of t's first axis belongs to segment ids[i], in any order. The result has a row for each segment.

/// An empty segment gives 0.
Tensor segment_sum(const Tensor& t, const Tensor& ids, const Size& segments, Where where = Where::current());
Tensor segment_mean(const Tensor& t, const Tensor& ids, const Size& segments, Where where = Where::current());
/// An empty segment gives -inf, or the lowest integer. Rows that tie share the gradient.
Tensor segment_max(const Tensor& t, const Tensor& ids, const Size& segments, Where where = Where::current());

}  // namespace graft
