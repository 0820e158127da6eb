#pragma once

#include "framework/ir/code.h"

namespace graft::compile {

/// Turns the gradient of a convolution's filter for each sample into a batched matmul.
void unfold_windows(ir::Program& program);

}  // namespace graft::compile
