#pragma once

#include "framework/tensor/detail/state.h"
#include "framework/tensor/scan.h"

namespace graft::detail {

/// Makes the tensors of a scan's body again, in the current scope, from other carries and slices of the same
/// shapes. At the same index, the copy draws the same random numbers. `core` is the tensor with the
/// `ScanRecord`. Throws if the body updates state.
ScanResult copy_of_body(GraphState& state, TensorId core, const ScanStep& step);

}  // namespace graft::detail
