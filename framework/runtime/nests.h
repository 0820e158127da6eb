#pragma once

#include "framework/ir/code.h"

namespace graft::runtime {

/// Assignments that one stage runs together. They have one iteration space.
using Nest = std::vector<ir::Assignment>;

}  // namespace graft::runtime
