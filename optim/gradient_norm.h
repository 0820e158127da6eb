#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// Writes statements that set the scalar `norm` to the Euclidean norm of all these parameters' gradients.
/// The result is 1 if every element of them is finite, however large, and else 0.
Expr measure_gradients(const std::vector<Tensor>& parameters, const Tensor& norm);

/// What to multiply gradients of this norm by, so that it is at most `limit`. As in PyTorch's
/// `clip_grad_norm_`.
Expr clip_factor(const Expr& norm, double limit);

}  // namespace graft
