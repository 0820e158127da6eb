#pragma once

#include <set>
#include <vector>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// The values of a scan's body that backprop from these roots reads and does not write itself. The scan must
/// save them in each round.
std::set<TensorId> values_read_by_backprop(const GraphState& state, ScopeId body,
                                           const std::vector<TensorId>& roots);

}  // namespace graft::detail
