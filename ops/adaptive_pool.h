#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// These pool the spatial axes of x, [n, channels, ...], to the given sizes: one for each axis, or one for
// all. From m positions to k, window i reaches from floor(i * m / k) to ceil((i + 1) * m / k).

Tensor adaptive_avg_pool(const Tensor& x, const Sizes& sizes, Where where = Where::current());

/// It takes either element type. NaN always wins, and the first maximum of a window gets its gradient.
Tensor adaptive_max_pool(const Tensor& x, const Sizes& sizes, Where where = Where::current());

}  // namespace graft
