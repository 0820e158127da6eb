#pragma once

#include <cstdint>

namespace graft::detail {

/// Up to here, f32 tells positions apart. `argmax` keeps them in it, and vector code is fastest when it can.
inline constexpr int64_t max_positions = int64_t{1} << 24U;

}  // namespace graft::detail
