#pragma once

#include <cstdint>
#include <memory>

#include "framework/cpu/x64/vector_assembler.h"

namespace graft::cpu::x64 {

/// Where the loops stopped, as a followed lookup was outside its axis.
struct BadId {
  int64_t lookup;  ///< Negative if they ran to their end.
  int64_t id;
};

/// A cursor is a stream's first address or, for a position, its first value. A random number's is its first
/// state divided by the state's step, modulo 2^64, which moves as its counter does.
using Loops = BadId (*)(intptr_t* cursors);

/// The planned loops as the code of such a function.
std::unique_ptr<Xbyak::CodeGenerator> assemble_loops(const TileProgram& program, const LoopPlan& plan,
                                                     int lanes);

}  // namespace graft::cpu::x64
