#pragma once

#include <vector>

#include "framework/runtime/program_schedule.h"

namespace graft::scheduler {

/// Cuts a section's assignments into nests, in order. Each nest becomes one stage.
std::vector<runtime::Nest> form_nests(const ir::Code& assignments, const ir::Nodes& nodes);

/// Whether what the assignment writes can reach a later one of its nest in a register.
bool writes_to_registers(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::scheduler
