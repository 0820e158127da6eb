#pragma once

#include <cstdint>

namespace graft {

/// For a number that is not negative.
constexpr int64_t divide_up(int64_t number, int64_t divisor) { return (number + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t number, int64_t multiple) {
  return divide_up(number, multiple) * multiple;
}

}  // namespace graft
