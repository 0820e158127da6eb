#pragma once

#include "framework/tensor/grad.h"

namespace graft {

// These write one backward pass for each row, so they are for small matrices. `vjp`, `jvp` and `hvp` multiply
// by a large one without forming it.

/// The derivative of each element of y, whose sizes must be numbers, by each element of x. It has the axes of
/// y and then those of x, all in the output row.
Tensor jacobian(const Tensor& y, const Tensor& x, Where where = Where::current());

/// The second derivatives of y, which has one element. It has the axes of x twice.
Tensor hessian(const Tensor& y, const Tensor& x, Where where = Where::current());

}  // namespace graft
