#pragma once

#include <memory>

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// The filter's gradient by the direct method.
std::unique_ptr<Runner> make_direct_filter(const Operands& sizes);

}  // namespace graft::cpu::convolution
