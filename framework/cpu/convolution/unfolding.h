#pragma once

#include <memory>

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// Whether the filter's gradient is quicker as a matmul than by oneDNN, which is slow with strides.
bool suits_unfolding(const Operands& sizes);

/// The filter's gradient, for slices of at most these sizes.
std::unique_ptr<Method> make_unfolding(const Operands& sizes);

}  // namespace graft::cpu::convolution
