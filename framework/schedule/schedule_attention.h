#pragma once

#include "framework/ir/code.h"
#include "framework/runtime/program_schedule.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler {

/// A kernel that `give_attention_kernels` made is one stage, of whose tasks each thread gets an equal range.
/// Its locals get no memory.
runtime::KernelSchedule schedule_attention(const ir::Function& kernel, const ir::Nodes& nodes,
                                           const Machine& machine);

}  // namespace graft::scheduler
