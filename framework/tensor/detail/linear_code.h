#pragma once

#include "framework/tensor/detail/steps.h"

namespace graft::detail {

/// Whether the code only adds up multiples of the elements of `source`, as a running sum does. It may choose
/// between such sums.
bool only_sums_elements_of(const Steps& steps, TensorId source);

}  // namespace graft::detail
