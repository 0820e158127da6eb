#pragma once

#include <algorithm>
#include <cstdint>

#include "framework/base/rounding.h"

namespace graft::cpu {

/// The values of an iterator from `begin` up to, but without, `end`.
struct IteratorRange {
  int64_t begin = 0;
  int64_t end = 0;

  /// Keeps the x for which 0 <= base + scale * x < extent.
  void clip(int64_t base, int64_t scale, int64_t extent) {
    if (scale < 0) return clip(extent - 1 - base, -scale, extent);
    const auto first_at_least = [&](int64_t bound) {
      return bound <= base ? 0 : divide_up(bound - base, scale);
    };
    begin = std::max(begin, first_at_least(0));
    end = std::min(end, first_at_least(extent));
  }
};

}  // namespace graft::cpu
