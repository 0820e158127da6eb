#pragma once

#include <memory>

#include "framework/cpu/vector/tile_program.h"

namespace graft::runtime {

/// Gives the stage that runs this program the memory for its `OverflowChecks`, and throws OverflowFault after
/// a slice in which one of them failed. A program without checks keeps its stage as it is.
std::unique_ptr<Stage> with_overflow_check(std::unique_ptr<Stage> stage, const OverflowChecks& checks);

}  // namespace graft::runtime
