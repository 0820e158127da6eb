#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Throws, naming the operator's result and its operands' shapes, unless the requirement holds.
void check_requirement(const GraphState& state, TensorId result, const Requirement& requirement,
                       const SizeValues& sizes);

}  // namespace graft::detail
