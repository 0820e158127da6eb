#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// Each passes NaN on, has a finite gradient however far it saturates, and asks for no shape.

Tensor relu(const Tensor& t, Where where = Where::current());
Tensor leaky_relu(const Tensor& t, double slope = 0.01, Where where = Where::current());
/// t where t > 0, else alpha * (exp(t) - 1).
Tensor elu(const Tensor& t, double alpha = 1, Where where = Where::current());
Tensor sigmoid(const Tensor& t, Where where = Where::current());
Tensor tanh(const Tensor& t, Where where = Where::current());
/// t * sigmoid(t)
Tensor silu(const Tensor& t, Where where = Where::current());
/// log(1 + exp(t))
Tensor softplus(const Tensor& t, Where where = Where::current());

/// t times the normal distribution function of t.
Tensor gelu(const Tensor& t, Where where = Where::current());
/// GPT-2's approximation of it.
Tensor gelu_tanh(const Tensor& t, Where where = Where::current());

}  // namespace graft
