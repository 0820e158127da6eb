#pragma once

#include "framework/tensor/detail/copy_code.h"

namespace graft::detail {

/// Whether the code only adds up multiples of the elements of `source`, as a running sum does. It may choose
/// between such sums by position, or by whether one is finite.
bool only_sums_elements_of(const Steps& steps, const Array& source);

}  // namespace graft::detail
