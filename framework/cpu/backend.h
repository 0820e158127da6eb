#pragma once

#include "framework/runtime/backend.h"

namespace graft::cpu {

/// Computes stages on this CPU: matmuls with the kernels of matmul/, convolutions with oneDNN, and all else
/// as machine code or on the tile interpreter.
const runtime::Backend& backend();

}  // namespace graft::cpu
