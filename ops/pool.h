#pragma once

#include "framework/tensor/tensor.h"
#include "ops/per_axis.h"

namespace graft {

struct PoolOptions {
  PerAxis window = 2;
  std::optional<PerAxis> stride;  ///< The window, if left out.
  PerAxis padding = 0;            ///< At both ends, and at most half the window.
};

// x is [n, channels, length] or [n, channels, height, width], and the result has its rows.

/// Padding never wins, NaN always does, and the first maximum of a window gets its gradient.
Tensor max_pool1d(const Tensor& x, const PoolOptions& options = {}, Where where = Where::current());
Tensor max_pool2d(const Tensor& x, const PoolOptions& options = {}, Where where = Where::current());

/// Padding counts as zeros.
Tensor avg_pool1d(const Tensor& x, const PoolOptions& options = {}, Where where = Where::current());
Tensor avg_pool2d(const Tensor& x, const PoolOptions& options = {}, Where where = Where::current());

/// Over all spatial axes, which leaves [n, channels].
Tensor global_avg_pool(const Tensor& x, Where where = Where::current());
Tensor global_max_pool(const Tensor& x, Where where = Where::current());

/// Repeats each position `scale` times along each spatial axis.
Tensor upsample_nearest(const Tensor& x, const PerAxis& scale, Where where = Where::current());

}  // namespace graft
