#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// Whether the forward code of the tensor, or of one behind it, draws random numbers, as dropout does. It
/// errs towards yes: a call of a function counts as a draw.
bool draws_random_numbers(const Tensor& tensor);

}  // namespace graft
