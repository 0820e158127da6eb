#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

enum class Interpolation : uint8_t {
  nearest,  ///< Position i reads position floor(i * old size / new size).
  linear,   ///< Along each spatial axis, so bilinear for an image. It does not antialias.
};

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// For `linear`: the centres of the corner pixels stay in place, and not the image's outer edges.
  bool align_corners = false;
};

/// Resizes the spatial axes of x, [n, channels, ...], to these sizes: one for each axis, or one for all.
Tensor interpolate(const Tensor& x, const Sizes& sizes, const InterpolateOptions& options = {},
                   Where where = Where::current());

}  // namespace graft
