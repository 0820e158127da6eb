#pragma once

#include <limits>

#include "framework/tensor/expr.h"

namespace graft::detail {

/// `value / (root + eps)`, or 0 where that would divide by 0: kernels take an eps below the normal floats
/// for 0.
inline Expr divide_by_root(const Expr& value, const Expr& root, double eps) {
  if (eps >= std::numeric_limits<float>::min()) return value / (root + eps);
  return select(root, value / root, 0);
}

}  // namespace graft::detail
