#pragma once

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// Whether Winograd's method can compute the three passes, and saves time.
bool suits_winograd(const Operands& sizes);

extern const Method winograd_method;

}  // namespace graft::cpu::convolution
