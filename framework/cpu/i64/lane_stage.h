#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// Runs one statement that the 32 bits of vector code's lanes cannot hold: see `ir::needs_64_bits`. Its reset
/// is left to the caller.
std::unique_ptr<runtime::Stage> make_lane_stage(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::cpu
