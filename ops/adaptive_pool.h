#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// These pool the spatial axes of x, [n, channels, ...], to the given sizes: one for each axis, or one for
// all. Window i of an axis reaches from floor(i * old size / new size) to ceil((i + 1) * old size / new
// size).

Tensor adaptive_avg_pool(const Tensor& x, const Sizes& sizes, Where where = Where::current());

/// It takes either element type. NaN always wins, and the first maximum of a window gets its gradient.
Tensor adaptive_max_pool(const Tensor& x, const Sizes& sizes, Where where = Where::current());

}  // namespace graft
