#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// Where the tile interpreter keeps a program's values. Each has a register: a tile's worth of scratch
/// memory, which a later value takes over once this one is dead.
struct TileRegisters {
  struct Register {
    int64_t offset = 0;
    /// As in `Tile`: 0 along an axis on which the value does not vary.
    ptrdiff_t row_stride = 0;
    ptrdiff_t step = 0;
  };

  /// Of all tiles but those at the edges. The columns are whole vectors.
  TileSize tile_size;
  /// For each instruction. A store's is not used.
  std::vector<Register> registers;
  int64_t bytes = 0;
};

TileRegisters allocate_tile_registers(const TileProgram& program, int64_t lanes);

}  // namespace graft::cpu
