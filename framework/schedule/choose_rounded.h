#pragma once

#include <vector>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"
#include "framework/schedule/waiting_values.h"

namespace graft::scheduler {

/// The waiting values that all statements after the turn may read rounded to bf16. For flat code.
std::vector<ir::NodeId> choose_rounded(const ir::Program& program, const ir::Uses& uses,
                                       const WaitingValues& waiting);

}  // namespace graft::scheduler
