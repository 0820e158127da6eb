#pragma once

#include <cstdint>
#include <string>

#include "models/data/dataset.h"

namespace graft {

struct CropAndFlipOptions {
  int64_t padding = 2;   ///< The furthest that an image moves, in pixels, along each axis.
  bool flip = true;      ///< Whether half of the images are mirrored left to right.
  float background = 0;  ///< What the padding holds. Black is `pixel_scaling.apply(0)`.
  std::string field = "x";
};

/// Pads each [C, H, W] image, crops it back to its size at a random place, and mirrors it at random.
/// The batch's key and the sample's number decide how.
SharedDataset crop_and_flip(SharedDataset images, CropAndFlipOptions options = {});

}  // namespace graft
