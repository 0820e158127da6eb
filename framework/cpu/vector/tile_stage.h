#pragma once

#include <memory>

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// A stage that runs the program tile by tile, with its registers in the first-level cache.
std::unique_ptr<runtime::Stage> make_tile_stage(TileProgram program);

}  // namespace graft::cpu
