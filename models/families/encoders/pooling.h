#pragma once

#include <string>
#include <vector>

#include "framework/tensor/tensor.h"

// From the states of a text's tokens to one vector.

namespace graft::families {

/// By the names of sentence-transformers.
std::vector<std::string> pooling_modes();

/// From states [n, length, width] to [n, width]. `is_token` [n, length] is 1 at a text's tokens and 0 at
/// the padding after them, in f32.
Tensor pooled(const Tensor& states, const Tensor& is_token, const std::string& mode);

/// Each row of x [n, width] at length 1. A row of zeros stays as it is.
Tensor at_unit_length(const Tensor& x);

}  // namespace graft::families
