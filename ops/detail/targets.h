#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// The element of t that an element of the indices leads to, in a gather or a scatter along the axis.
Indices target_of(OpCall& call, const Tensor& t, int axis, const Tensor& indices, const Indices& element);

/// Requires these sizes of what is scattered.
void require_source(OpCall& call, const Tensor& source, const Sizes& sizes);

}  // namespace graft::detail
