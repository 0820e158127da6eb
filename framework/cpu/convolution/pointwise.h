#pragma once

#include <memory>

#include "framework/cpu/convolution/method.h"
#include "framework/ir/code.h"

namespace graft::cpu::convolution {

/// Whether each pixel of the features comes from just the same pixel of the image, so that the pass is a
/// matmul as the arrays lie, and whether that saves time.
bool suits_pointwise(const Operands& sizes, ir::Engine pass);

/// For slices of at most these sizes.
std::unique_ptr<Method> make_pointwise(const Operands& sizes, ir::Engine pass);

}  // namespace graft::cpu::convolution
