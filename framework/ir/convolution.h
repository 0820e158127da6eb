#pragma once

#include <optional>

#include "framework/ir/code.h"

namespace graft::ir {

/// The three arrays of a convolution. Each of its three engines writes one of them from the other two.
struct ConvolutionAccesses {
  const Access& image;
  const Access& features;
  const Access& filter;
};

/// An assignment whose engine is one of the three convolutions, by the names of its parts. Forward, it is
///
///     features[sample, group, output channel, o...] =+
///         image[sample, group, input channel, stride * o + dilation * k - padding...] *
///         filter[group, output channel, input channel, k...]
struct Convolution {
  /// The first iterators. The output positions o... and then the kernel positions k... follow.
  enum Iterator : uint8_t { sample, group, output_channel, input_channel, first_position };

  /// Part of a node as a strided array.
  struct View {
    NodeId node = NodeId::none;
    int64_t offset = 0;
    Extents dims;
    Extents strides;

    /// Axes of size 1 do not count.
    bool has_strides(const Extents& wanted) const;
  };

  /// Axes: sample, the channels of all groups, positions.
  View image;
  /// Axes: sample, the channels of all groups, output positions.
  View features;
  /// Axes: group, output channel, input channel, kernel positions.
  View filter;

  // One number for each spatial axis. A dilation of 1 leaves no gaps.
  Extents strides;
  Extents dilations;
  Extents padding_before;
  Extents padding_after;

  /// Whether the members above say all there is to say, as a library needs: each group's channels follow the
  /// last group's, the output has every position that fits, and no axes interleave.
  bool is_regular = true;

  /// Of one sample and one channel.
  int64_t output_positions() const;
  int64_t kernel_positions() const;
};

/// Nothing for any other engine.
std::optional<Convolution> as_convolution(const Assignment& assignment);

/// The right side of a convolution that runs on this engine: the product of the two arrays that it reads.
Expr convolution_value(Engine engine, const ConvolutionAccesses& accesses);

}  // namespace graft::ir
