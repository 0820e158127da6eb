#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// The indices with one replaced by any number of others.
Indices replaced(Indices indices, size_t axis, const Indices& others);

/// The shape's rows, filled in stored order with as many other axes.
Shape with_axes(const Shape& shape, const Row& axes);

/// The tensor's shape with a new axis that gets this number.
Shape with_new_axis(const OpCall& call, const Tensor& t, int axis, const Size& size);

/// How the elements of a tensor fall into groups that differ only along some axes.
struct Grouping {
  /// No axes stand for all of them.
  Grouping(const OpCall& call, const Tensor& t, const std::vector<int>& axes, bool keep_axes);

  Indices element;  ///< Runs over the tensor.
  Shape shape;      ///< Of a tensor with one value for each group.
  Indices group;    ///< Where the element's group is in that.
  Size count = 1;   ///< Of the elements in a group.
};

/// Under `min_with`, finds the first position whose value is the best. If one is NaN, that is the best.
Expr position_if_best(const Expr& value, const Expr& best, const Index& index);

}  // namespace graft::detail
