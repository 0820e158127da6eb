#pragma once

#include <cstdint>

#include "models/data/dataset.h"

namespace graft {

struct SpiralOptions {
  int64_t points = 2000;
  int32_t arms = 2;
  double turns = 1.25;
  double noise = 0.03;  ///< The furthest that a point strays along each axis. The arms reach radius 1.
  uint64_t seed = 0;
};

/// Points on interleaved spiral arms: "x" is f32 [2], and "y" is the arm's number.
SharedDataset spirals(const SpiralOptions& options = {});

}  // namespace graft
