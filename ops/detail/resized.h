#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// The image's shape with new spatial sizes: one for each axis, or one for all. Old and new are at least 1.
Shape resized(OpCall& call, const Tensor& x, const Sizes& sizes);

/// A small tensor that only depends on sizes, such as the positions that an operator reads.
Tensor make_table(const OpCall& call, const Graph& graph, const Row& axes, ElementType type,
                  const OpCode& forward);

}  // namespace graft::detail
