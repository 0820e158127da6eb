#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// These take any element type. The result has the rows of the first operand.

/// Joins tensors along an axis. All other sizes must agree.
Tensor concat(const std::vector<Tensor>& parts, int axis = -1, Where where = Where::current());

/// Joins tensors of equal sizes along a new axis that gets this number.
Tensor stack(const std::vector<Tensor>& parts, int axis = 0, Where where = Where::current());

struct Padding {
  int axis = -1;
  Size before = 0;
  Size after = 0;
};

/// Surrounds t with a value: `pad(t, {{.axis = 2, .before = 1, .after = 1}})`.
Tensor pad(const Tensor& t, const std::vector<Padding>& paddings, ExactNumber value = 0,
           Where where = Where::current());

}  // namespace graft
