#pragma once

#include <optional>

#include "optim/split_loss.h"

namespace graft::detail {

struct Ratio {
  Tensor sum;
  Tensor count;
};

/// The two sums over the batch of a scalar such as `sum(mask * errors) / maximum(sum(mask), 1)`.
std::optional<Ratio> as_ratio(const Tensor& scalar, const SplitLoss& split);

}  // namespace graft::detail
