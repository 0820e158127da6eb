#pragma once

#include "framework/tensor/graph.h"
#include "ops/conv.h"

namespace graft {

struct ConvLayerOptions {
  int64_t inputs = inferred;  ///< The input's channels. From the first use, if left out.
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;
  bool bias = true;  ///< It starts at zero.
  Initializer init = init::fan_in();
};

/// x [n, inputs, ...] to [n, channels, ...], with "weight" [channels, inputs / groups, window...] and "bias"
/// [channels]. The window has one size or two: `Conv(scope, 32, {3, 3})` works on images, `{5}` on sequences.
class Conv {
 public:
  Conv(const Scope& scope, int64_t channels, const std::vector<int64_t>& window,
       const ConvLayerOptions& options = {}, Where where = Where::current());

  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 private:
  std::string name_;
  size_t spatial_axes_;
  ConvOptions options_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace graft
