#pragma once

#include <cstdint>

#include "framework/ir/code.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/machine.h"

/// The part of the cost model that decides how thick slices are.
namespace graft::scheduler::cost {

/// The rows of the thinnest slice that still runs at speed.
int64_t fewest_rows(const ir::Assignment& assignment, const Machine& machine);

/// How many of the section's rows go into a slice, when this many threads share them.
int64_t slice_rows(const ir::Section& section, const Load& load, int threads, const ir::Nodes& nodes,
                   const Machine& machine);

}  // namespace graft::scheduler::cost
