#pragma once

#include <cstdint>

#include "framework/tensor/tensor.h"

namespace graft {

/// How many patches an image has, down and across.
struct PatchGrid {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t patches() const { return rows * columns; }
  bool operator==(const PatchGrid&) const = default;
};

/// Stretches embeddings of positions [from.patches(), width] to [to.patches(), width], for images of another
/// size than they were learnt on. It is PyTorch's bicubic `interpolate`, without aligned corners or
/// antialiasing.
Tensor resized_positions(const Tensor& positions, PatchGrid from, PatchGrid to);

}  // namespace graft
