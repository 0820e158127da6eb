#pragma once

#include <functional>
#include <string>

#include "ops/detail/op_call.h"
#include "ops/reduce.h"

namespace graft::detail {

/// The indices with one replaced by any number of others.
Indices replaced(Indices indices, size_t axis, const Indices& others);

/// The shape's rows, filled in stored order with as many other axes.
Shape with_axes(const Shape& shape, const Row& axes);

/// The tensor's shape with a new axis that gets this number.
Shape with_new_axis(const OpCall& call, const Tensor& t, int axis, const Size& size);

/// The indices of an operand that broadcasts, as in NumPy, to an array of the sizes `to`, at that array's
/// `element`: [1, 5] in [2, 3, 5] at (i, j, k) is at (0, k). Requires the sizes to fit, and `describe` names
/// one of the operand's axes for the message.
Indices broadcast_indices(OpCall& call, const Sizes& own, const Sizes& to, const Indices& element,
                          const std::function<std::string(size_t axis)>& describe);

/// How the elements of a tensor fall into groups that differ only along some axes.
struct Grouping {
  Grouping(const OpCall& call, const Tensor& t, const ReduceOptions& along);

  Indices element;  ///< Runs over the tensor.
  Shape shape;      ///< Of a tensor with one value for each group.
  Indices group;    ///< Where the element's group is in that.
  Size count = 1;   ///< Of the elements in a group.
};

/// Under `min_with`, finds the first position whose value is the best. If one is NaN, that is the best.
Expr position_if_best(const Expr& value, const Expr& best, const Index& index);

}  // namespace graft::detail
