#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Backprop code for an operator, from its forward assignments in reverse order. Its temporaries get
/// gradients. Throws if the forward code loops, overwrites a value, or accumulates with other than add,
/// subtract, max or min.
Steps derive_backprop(GraphState& state, TensorId result, bool is_pointwise);

}  // namespace graft::detail
