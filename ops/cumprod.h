#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// The running product along the axis. Its gradient divides by nothing, so it is right at zeros too.
Tensor cumprod(const Tensor& t, int axis, Where where = Where::current());

}  // namespace graft
