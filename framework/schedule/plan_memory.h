#pragma once

#include "framework/runtime/executable.h"

namespace graft::scheduler {

/// Lays the temporaries of a lifted program out in one arena. Two share memory if their lives do not overlap.
runtime::MemoryPlan plan_memory(const ir::Program& program);

}  // namespace graft::scheduler
