#pragma once

#include <cstdint>
#include <vector>

#include "framework/io/images/image.h"

namespace graft::images {

/// Weights are in fixed point. Of 32 bits, a pixel takes 8, and the sign and a filter's overshoot one each.
constexpr int weight_bits = 22;

/// The run of source pixels whose weighted sum is one pixel of the result.
struct Window {
  int64_t first = 0;
  int64_t count = 0;
  int64_t first_weight = 0;  ///< In `Taps::weights`.

  int64_t end() const { return first + count; }
};

/// How one axis is resized. From one window to the next, neither the start nor the end moves back.
struct Taps {
  std::vector<Window> windows;
  std::vector<int32_t> weights;
};

/// One axis of a `Resize`.
struct Stretch {
  int64_t source_length = 0;
  double box_start = 0;
  double box_length = 0;
  int64_t result_length = 0;
  int64_t first_kept = 0;
  int64_t kept = 0;
};

/// Pillow's weights, for the pixels that are kept.
Taps taps_of(const Stretch& stretch, ResizeFilter filter);

/// The taps that give the mirrored result from the mirrored source.
Taps mirrored(Taps taps, int64_t source_length);

}  // namespace graft::images
