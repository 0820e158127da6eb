#pragma once

#include "ops/detail/op_call.h"
#include "ops/per_axis.h"

namespace graft::detail {

/// How a window slides along one spatial axis of an image.
struct Window {
  Size size;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// From the first position that it reads to the last.
  Size extent() const { return (size - 1) * dilation + 1; }
  /// At how many places it fits on an axis of this length. There must be one.
  Size places(OpCall& call, const Size& length) const;
  /// The position that one tap reads at one place.
  Index read(const Index& place, const Index& tap) const { return stride * place + dilation * tap - padding; }
};

/// Requires [n, channels], and then this many spatial axes.
void require_image(const OpCall& call, const Tensor& x, size_t spatial_rank);

/// The option's value for each spatial axis of the image.
std::vector<int64_t> per_axis(OpCall& call, const std::string& what, const PerAxis& option, const Tensor& x,
                              int64_t lowest);

}  // namespace graft::detail
