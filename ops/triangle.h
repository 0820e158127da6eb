#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// The last two axes are a matrix's rows and columns. Diagonal 0 is the main one, and 1 the next above it.

/// Keeps a diagonal and all below it. The rest becomes 0, even if it is NaN.
Tensor tril(const Tensor& t, int diagonal = 0, Where where = Where::current());
/// Keeps a diagonal and all above it.
Tensor triu(const Tensor& t, int diagonal = 0, Where where = Where::current());

}  // namespace graft
