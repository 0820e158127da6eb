#pragma once

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler {

/// Cuts each of the kernel's sections into slices, and shares the slices out among the threads.
runtime::KernelSchedule schedule_kernel(const ir::Function& kernel, const ir::Nodes& nodes,
                                        const Machine& machine);

}  // namespace graft::scheduler
