#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

struct ReduceOptions {
  std::vector<int> axes;   ///< All of them, if empty.
  bool keep_axes = false;  ///< With size 1, so that the result broadcasts against the operand.
};

Tensor sum(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());
Tensor mean(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());

/// These pass NaN on. Elements that tie share the gradient.
Tensor max(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());
Tensor min(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());

/// log(sum(exp(t))), without overflow.
Tensor logsumexp(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());

/// The square root of the sum of squares, without overflow. Its gradient at 0 is 0.
Tensor l2_norm(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());

struct VarianceOptions {
  std::vector<int> axes;
  bool keep_axes = false;
  int correction = 1;  ///< The divisor is the count less this.
};

Tensor variance(const Tensor& t, const VarianceOptions& options = {}, Where where = Where::current());

/// The position of the first maximum or minimum on the axis, as an integer. NaN counts as both.
Tensor argmax(const Tensor& t, int axis = -1, Where where = Where::current());
Tensor argmin(const Tensor& t, int axis = -1, Where where = Where::current());

/// The running sum along the axis. Its error does not grow with the length.
Tensor cumsum(const Tensor& t, int axis, Where where = Where::current());

}  // namespace graft
