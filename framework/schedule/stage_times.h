#pragma once

#include <vector>

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler::cost {

/// The microseconds that one thread spends in each stage of the section, for its share of it. Unlike the
/// estimates that steer the scheduler, these know what was fused, and so what stays in registers and in
/// cache.
std::vector<double> stage_times(const runtime::SectionSchedule& section, const runtime::Share& share,
                                const ir::Nodes& nodes, const Machine& machine);

}  // namespace graft::scheduler::cost
