#pragma once

#include <cstdint>

#include "framework/tensor/tensor.h"

namespace graft::detail {

/// If the loss divides all its sums over the batch by the number `batch`, one that divides them by the
/// samples. That is the same for a batch of this size, and still a mean for a bigger one. Else the loss
/// itself.
Tensor divided_by_samples(const Tensor& loss, int64_t batch);

}  // namespace graft::detail
