#pragma once

#include <memory>

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// A stage for a program that only copies, as `y[b, i, j] = x[b, j, i]` does. It shuffles squares of elements
/// in registers. Null unless the source and the target run along different iterators, and both are long
/// enough.
std::unique_ptr<runtime::Stage> make_transposed_copy(const TileProgram& program);

}  // namespace graft::cpu
