#pragma once

#include "framework/ir/code.h"

namespace graft::runtime {

/// Assignments that one stage runs together. They have one iteration space.
using Nest = std::vector<ir::Assignment>;

/// Cuts a section's assignments into nests, in order. A library assignment is a nest of its own, and
/// nearby vector assignments join wherever each point depends only on the same point of those before
/// it.
std::vector<Nest> form_nests(const ir::Code& assignments, const ir::Nodes& nodes);

}  // namespace graft::runtime
