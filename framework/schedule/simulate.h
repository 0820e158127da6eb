#pragma once

#include "framework/runtime/plan.h"
#include "framework/schedule/pipeline.h"

namespace graft::scheduler {

/// Compiles lowered code for the options' machine and for one thread of it, and estimates how long each plan
/// would take. Nothing runs.
Plan simulate(const ir::Program& lowered, const Options& options);

}  // namespace graft::scheduler
