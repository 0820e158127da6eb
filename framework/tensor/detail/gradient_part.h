#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// What the backprop of the operator `op` adds to the gradient of `operand`, as a differentiable tensor.
/// `incoming` is the gradient of the operator's result: f32, and of its shape. Gives no tensor if backprop
/// adds nothing. Throws, naming the operator, if its code cannot be copied.
Tensor gradient_part(GraphState& state, TensorId op, TensorId operand, const Tensor& incoming);

}  // namespace graft::detail
