#pragma once

#include "framework/ir/expr.h"

namespace graft::cpu {

/// Whether an expression that gives an integer is sure to stay below 2^24, where f32 holds every integer.
/// Positions, comparisons and most sums of them do, so masks and labels need no integer instructions.
bool is_small_integer(const ir::Expr& expr, const ir::Extents& space);

}  // namespace graft::cpu
