#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// The angle of the point (x, y), from -pi to pi. Zeros of either sign and infinities give what `std::atan2`
/// does. The gradient at (0, 0) is 0.
Tensor atan2(const Tensor& y, const Tensor& x, Where where = Where::current());

}  // namespace graft
