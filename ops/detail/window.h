#pragma once

#include "ops/detail/op_call.h"
#include "ops/per_axis.h"

namespace graft::detail {

/// An image is [n, channels], and then its spatial axes.
inline constexpr int channel_axis = 1;
inline constexpr size_t first_spatial_axis = 2;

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

/// The option's value for each spatial axis of the image. Each must be at least 1, as a stride.
std::vector<int64_t> positive_per_axis(OpCall& call, const std::string& what, const PerAxis& option,
                                       const Tensor& x);
/// The same for a padding, which may be 0.
std::vector<int64_t> padding_per_axis(OpCall& call, const std::string& what, const PerAxis& option,
                                      const Tensor& x);

}  // namespace graft::detail
