#pragma once

#include <set>

#include "framework/runtime/program_schedule.h"

namespace graft::scheduler {

/// Gives a home to each of the kernel's locals that the section's stages name: registers if it never leaves
/// one stage, and else room for one slice in the thread's workspace.
void place_locals(runtime::SectionSchedule& section, const std::set<ir::NodeId>& locals,
                  const ir::Nodes& nodes);

}  // namespace graft::scheduler
