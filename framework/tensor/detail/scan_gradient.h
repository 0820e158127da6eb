#pragma once

#include <set>

#include "framework/tensor/detail/pull_back.h"

namespace graft::detail {

/// From the gradients of a scan's relays and stacked outputs, adds to those of its operands that are on the
/// path. `core` is the tensor with the `ScanRecord`.
void pull_back_through_scan(GraphState& state, TensorId core, const std::set<TensorId>& path,
                            GradientTensors& gradients);

}  // namespace graft::detail
