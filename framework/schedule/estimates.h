#pragma once

#include "framework/ir/code.h"

/// How long work takes. The cost model (cost_model.h) makes its choices by these estimates.
namespace graft::scheduler::cost {

/// To start threads and to move data between their caches.
inline constexpr double fork_microseconds = 4;

/// A rough time on one core.
double estimated_microseconds(const ir::Assignment& assignment);

}  // namespace graft::scheduler::cost
