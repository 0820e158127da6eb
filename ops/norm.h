#pragma once

#include "framework/tensor/tensor.h"
#include "ops/mode.h"

namespace graft {

// Each norm ends with `* weight + bias`. Either may be no tensor, or a parameter whose shape is left open.

struct NormOptions {
  double epsilon = 1e-5;  ///< Added to the variance.
};

/// To mean 0 and variance 1 over the last axis, whose size the weight and the bias have.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                  const NormOptions& options = {}, Where where = Where::current());

/// To a mean square of 1 over the last axis.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, const NormOptions& options = {},
                Where where = Where::current());

/// x is [n, channels, ...]. Each sample's channels are normalised in `groups` groups, together with all later
/// axes. The weight and the bias are [channels].
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  const NormOptions& options = {}, Where where = Where::current());

/// State of [channels] each, usually starting at 0 and at 1.
struct RunningStatistics {
  Tensor mean;
  Tensor variance;
};

struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< The batch's share in the next running statistics.
};

/// x is [n, channels, ...], and each channel is normalised over all other axes. `Mode::eval` uses the running
/// statistics. `Mode::train` uses the batch's, and updates the running ones. A routine that is compiled
/// while the weight and the bias are both frozen uses the running statistics, and leaves them alone.
/// A batch with one value a channel has no variance to tell, and leaves the running variance as it is.
Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const RunningStatistics& running,
                  Mode mode, const BatchNormOptions& options = {}, Where where = Where::current());

}  // namespace graft
