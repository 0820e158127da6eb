#pragma once

#include <vector>

#include "framework/ir/code.h"

namespace graft::compile {

/// Moves the statements that compute these nodes to the start of flat code. It leaves a node where it is if
/// that takes many statements, or anything that the run changes.
///
///     h = f(x);  last = lengths - 1      =>      last = lengths - 1;  h = f(x)
void compute_first(const std::vector<ir::NodeId>& wanted, ir::Program& program);

}  // namespace graft::compile
