#pragma once

#include <vector>

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler::cost {

/// The microseconds that one thread spends in each stage of the section, for its share of it. Unlike the
/// estimates that steer the scheduler, these know what was fused, and so what stays in registers and in
/// cache. A section that `is_repeated`, as in a scan, finds small weights there from the round before.
std::vector<double> stage_times(const runtime::SectionSchedule& section, const runtime::Share& share,
                                bool is_repeated, const ir::Nodes& nodes, const Machine& machine);

}  // namespace graft::scheduler::cost
