#pragma once

#include <cstdint>
#include <memory>

#include "framework/runtime/backend.h"

/// What differs from one family of processors to the next. Each has a folder here that defines all of it, and
/// the build takes one of these folders.
namespace graft::cpu {

struct TileProgram;

/// A stage that runs the program as machine code made for its sizes, with its values in vector registers.
/// Null if this CPU or this program needs the tile interpreter.
std::unique_ptr<runtime::Stage> make_machine_code_stage(const TileProgram& program,
                                                        const runtime::Slicing& slicing);

/// The targets of Highway that must not be used even if the CPU has them, as a mask of its HWY_* bits.
int64_t barred_vector_targets();

/// As `runtime::Backend` describes them.
runtime::FloatSettings flushing_settings();
runtime::FloatSettings exchange_float_settings(runtime::FloatSettings settings);

}  // namespace graft::cpu
