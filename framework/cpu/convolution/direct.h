#pragma once

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// Whether all taps of one channel fit into a block of the direct method.
bool suits_direct(const Operands& sizes);

/// It multiplies just what the definition does, so NaN and infinity reach what they reach there.
extern const Method direct_method;

}  // namespace graft::cpu::convolution
