#pragma once

#include <cstdint>

namespace graft::cpu {

/// A lane of a vector register holds an f32 or an i32, and so far so does every element in memory.
inline constexpr int64_t lane_bytes = 4;

}  // namespace graft::cpu
