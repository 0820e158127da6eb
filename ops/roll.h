#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// Moves each element `shift` positions up the axis, or down if that is negative. What leaves at one end
/// enters at the other.
Tensor roll(const Tensor& t, int axis, int shift, Where where = Where::current());

}  // namespace graft
