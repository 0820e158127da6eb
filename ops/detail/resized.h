#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// The image's shape with new spatial sizes: one for each axis, or one for all. Old and new are at least 1.
Shape resized(OpCall& call, const Tensor& x, const Sizes& sizes);

/// The image as [n, channels, pixels]. Kernels are quickest with one lookup, so tables name pixels by one
/// number.
Place with_flat_pixels(const Place& image);

/// A small tensor that only depends on sizes, such as the positions that an operator reads.
Tensor make_table(const OpCall& call, const Graph& graph, const Row& axes, ElementType type,
                  const OpCode& forward);

}  // namespace graft::detail
