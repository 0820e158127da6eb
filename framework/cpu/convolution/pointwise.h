#pragma once

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// Whether each pixel of the features comes from just the same pixel of the image, so that the pass is a
/// matmul as the arrays lie.
bool suits_pointwise(const Operands& sizes);

extern const Method pointwise_method;

}  // namespace graft::cpu::convolution
