#pragma once

#include <memory>

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// Gives the stage that runs this program the memory for its `OverflowChecks`, and throws OverflowFault after
/// a slice in which one of them failed. A program without checks keeps its stage as it is.
std::unique_ptr<runtime::Stage> with_overflow_check(std::unique_ptr<runtime::Stage> stage,
                                                    const OverflowChecks& checks);

}  // namespace graft::cpu
