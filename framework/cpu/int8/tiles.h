#pragma once

#include <cstdint>

#include "framework/cpu/int8/product.h"
#include "framework/cpu/matmul/lookahead.h"

namespace graft::cpu::int8 {

/// The inner loops of a product, for one instruction set. They keep a tile of C in registers, as exact sums.
/// B's `values` point at the first step to multiply, past the zero point.
struct Tiles {
  int64_t rows = 0;
  int64_t columns = 0;  ///< Whole panels.

  /// For each row of A, what cancels B's zero point: minus that, times the row's sum.
  void (*find_offsets)(const Product& product, int zero_point, int32_t* offsets) = nullptr;
  /// Goes down all the rows, with at most a tile's columns. Each row's sums start at its offset.
  void (*multiply)(const Product& product, const int32_t* offsets, Lookahead& next) = nullptr;
};

/// The fastest that may be used, and that cannot saturate on a B with this zero point, and an A of as
/// many levels.
const Tiles& tiles_for(int zero_point);

}  // namespace graft::cpu::int8
