#pragma once

#include <string>
#include <vector>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Rewrites a backward pass, so that it sums nothing over the samples. The pass is `seed`, which has one
/// element for each sample, and all tensors that were made after it. Gives each of its `results` with the
/// samples' axis before its own. An error's message starts with `caller`.
std::vector<Tensor> keep_samples_apart(GraphState& state, const Tensor& seed,
                                       const std::vector<Tensor>& results, const std::string& caller);

}  // namespace graft::detail
