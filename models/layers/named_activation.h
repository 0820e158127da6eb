#pragma once

#include <string>
#include <vector>

#include "framework/tensor/tensor.h"

// Activations that a model's settings choose.

namespace graft {

/// "gelu", "gelu_tanh", "relu", "silu", "tanh" and "sigmoid", as the operators are called, and "identity".
std::vector<std::string> activation_names();

/// Throws if there is no activation of that name.
Tensor activate(const Tensor& x, const std::string& name, Where where = Where::current());

}  // namespace graft
