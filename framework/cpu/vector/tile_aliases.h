#pragma once

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// Sets `may_alias` on the loads and stores that need no copy through a tile's own buffer. In `y = exp(x)`
/// over contiguous rows, exp then reads x and writes y directly.
void mark_aliases(TileProgram& program);

}  // namespace graft::cpu
