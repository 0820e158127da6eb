#pragma once

#include "framework/runtime/program_schedule.h"

namespace graft::scheduler {

/// What `Routine::plan` and `graft explain` say of a kernel. No run depends on it.
KernelInfo describe_kernel(const ir::Function& kernel, const runtime::KernelSchedule& schedule,
                           const ir::Nodes& nodes);

}  // namespace graft::scheduler
