#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// For operators with explicit indices, which have no logic to infer the shapes of their parameters.

/// What inference knows so far. Unlike `Tensor::shape`, this fixes nothing.
OpenShape known_shape(const Tensor& tensor);

/// Gives these sizes, in stored order, to the axes that are still open. The first open row takes the axes
/// that no other row has. It changes no size that is known, and nothing at all if the rank cannot fit.
void suggest_sizes(const Tensor& tensor, const Sizes& sizes);

namespace detail {

/// The most axes that a tensor with outputs and no inputs has, among those that this open one is computed
/// from.
size_t rank_of_data_behind(const Tensor& tensor);

}  // namespace detail
}  // namespace graft
