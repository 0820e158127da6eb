#pragma once

#include "framework/cpu/vector/tile_program.h"

namespace graft::runtime {

/// A stage that runs the program as machine code made for its sizes, with its values in vector registers.
/// Null if this CPU or this program needs the tile interpreter.
std::unique_ptr<Stage> make_machine_code_stage(const TileProgram& program, const Slicing& slicing);

}  // namespace graft::runtime
