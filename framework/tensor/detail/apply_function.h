#pragma once

#include <vector>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// What a call leaves in its last argument, as a tensor that gradients flow through. The arguments are all
/// the others, and fit their parameters.
Tensor apply_function(GraphState& state, TensorId function, const std::vector<TensorId>& arguments,
                      Where where);

}  // namespace graft::detail
