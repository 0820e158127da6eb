#pragma once

#include <cstdint>

#include "framework/ir/code.h"
#include "framework/schedule/machine.h"
#include "framework/schedule/tasks.h"

/// The cost model's part for a section of attention (ir/attention.h).
namespace graft::scheduler::cost {

/// Its time on one core, with vectors of 16 lanes, if it is cut into this many tasks.
Tasks attention_tasks(const ir::Code& statements, int64_t count);

/// The multiplications and additions of its products, without those that a causal mask spares.
double attention_flops(const ir::Code& statements);

/// How many threads are worth starting for it.
int attention_threads(const ir::Code& statements, const Machine& machine);

/// Into how many tasks each point of its outer axes is cut. Each has its own copy of a shared target.
int64_t attention_parts(const ir::Code& statements, const Machine& machine);

}  // namespace graft::scheduler::cost
