#pragma once

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/pipeline.h"

namespace graft::scheduler {

/// Decides all that is still open once the passes have run: where each temporary lies, and how each kernel
/// is cut into slices, stages and threads' parts.
runtime::ProgramSchedule schedule_program(const ir::Program& program, const Options& options);

}  // namespace graft::scheduler
