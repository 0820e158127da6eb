#pragma once

#include "framework/tensor/graph.h"
#include "ops/norm.h"

namespace graft {

// Each norm has a "weight" that starts at one, and all but RmsNorm a "bias" that starts at zero. Their size
// comes from the first use if it is left out. The operators of the same names have the formulas.

/// Over the last axis.
class LayerNorm {
 public:
  explicit LayerNorm(const Scope& scope, int64_t width = inferred, const NormOptions& options = {});
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string name_;
  NormOptions options_;
  Tensor weight_;
  Tensor bias_;
};

/// Over the last axis.
class RmsNorm {
 public:
  explicit RmsNorm(const Scope& scope, int64_t width = inferred, const NormOptions& options = {});
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string name_;
  NormOptions options_;
  Tensor weight_;
};

/// For x [n, channels, ...].
class GroupNorm {
 public:
  GroupNorm(const Scope& scope, int64_t groups, int64_t channels = inferred, const NormOptions& options = {});
  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

 private:
  std::string name_;
  int64_t groups_;
  NormOptions options_;
  Tensor weight_;
  Tensor bias_;
};

/// For x [n, channels, ...]. "running_mean" and "running_var" are saved with the model. Each call in
/// `Mode::train` updates them, unless the optimizer skips the step. A frozen norm works as in `Mode::eval`.
class BatchNorm {
 public:
  explicit BatchNorm(const Scope& scope, int64_t channels = inferred, const BatchNormOptions& options = {});
  Tensor operator()(const Tensor& x, Mode mode, Where where = Where::current()) const;

 private:
  RunningStatistics running_statistics(const Size& channels) const;

  Scope scope_;
  BatchNormOptions options_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace graft
