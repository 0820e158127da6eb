#pragma once

#include <cstdint>

#include "framework/runtime/program_schedule.h"

namespace graft::scheduler {

/// When a temporary's memory may go to another.
enum class Reuse : uint8_t { when_dead, never };

/// Lays the temporaries of a lifted program out in one arena: first those of the main code, and then the
/// frames of each function.
runtime::MemoryPlan plan_memory(const ir::Program& program, Reuse reuse);

}  // namespace graft::scheduler
