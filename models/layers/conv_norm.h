#pragma once

#include "models/layers/conv.h"
#include "models/layers/norm.h"

namespace graft {

/// Libraries differ in where they put the two, so each has a scope of its own.
struct ConvNormScopes {
  Scope conv;
  Scope norm;
};

struct ConvNormOptions {
  int64_t inputs = 0;
  int64_t channels = 0;
  int64_t window = 3;
  int64_t stride = 1;
  int64_t groups = 1;
  Initializer init = init::fan_in();
};

/// A square convolution, padded so that only the stride shrinks the image, and batch norm, which makes a bias
/// needless.
class ConvNorm {
 public:
  ConvNorm(const ConvNormScopes& scopes, const ConvNormOptions& options)
      : conv_(scopes.conv, options.channels, {options.window, options.window},
              {.inputs = options.inputs,
               .stride = options.stride,
               .padding = options.window / 2,
               .groups = options.groups,
               .bias = false,
               .init = options.init}),
        norm_(scopes.norm, options.channels) {}

  /// As "conv" and "norm" in one scope.
  ConvNorm(const Scope& scope, const ConvNormOptions& options)
      : ConvNorm({.conv = scope / "conv", .norm = scope / "norm"}, options) {}

  Tensor operator()(const Tensor& x, Mode mode) const { return norm_(conv_(x), mode); }

 private:
  Conv conv_;
  BatchNorm norm_;
};

}  // namespace graft
