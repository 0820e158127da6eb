#pragma once

#include "framework/tensor/tensor.h"
#include "ops/per_axis.h"

namespace graft {

struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;  ///< Zeros, at both ends.
  PerAxis dilation = 1;
  int64_t groups = 1;
  PerAxis output_padding = 0;  ///< Lengthens the result of a transposed convolution, at the far end.
};

// x is [n, channels, length] or [n, channels, height, width], and the result has its rows. The bias is
// [out_channels], or no tensor. A parameter's shape may leave open what x determines: the bias altogether,
// and the weight's input channels, as in `{.input = {inferred, 3, 3}, .output = {32}}`.

/// The weight is [out_channels, channels / groups, window...].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {},
              Where where = Where::current());
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {},
              Where where = Where::current());

/// The weight is [channels, out_channels / groups, window...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, Where where = Where::current());
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, Where where = Where::current());

}  // namespace graft
