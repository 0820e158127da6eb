#pragma once

#include <array>
#include <cstdint>

#include "framework/cpu/int8/product.h"
#include "framework/cpu/matmul/lookahead.h"

namespace graft::cpu::int8 {

/// The largest block that tiles take at once.
inline constexpr int64_t most_block_rows = 576;
inline constexpr int64_t deepest_block = 2048;
inline constexpr int64_t most_bytes_of_a = 256 * 1024;

/// Runs and energies are those of short_sums-inl.h.
inline constexpr int64_t run_bytes = 32;

struct RunOfTile {
  static constexpr int rows = 6;

  uint32_t halved_energy;  ///< The largest of its rows.
  std::array<int32_t, rows> offsets_in_halves;
  std::array<int32_t, rows> offsets;
};

/// What tiles find out about their operands before they multiply them. Each kind fills in what it needs.
struct Survey {
  int zero_point;
  /// For each row of A, what cancels B's zero point: minus that, times the row's sum.
  std::array<int32_t, most_block_rows> offsets;
  std::array<RunOfTile, most_bytes_of_a / run_bytes / RunOfTile::rows> runs_of_a;  ///< Tile by tile.
  std::array<uint32_t, deepest_block / run_bytes>
      halved_energies_of_b;  ///< The largest of each run's columns.
};

/// The inner loops of a product, for one instruction set. They keep a tile of C in registers, as exact sums.
/// B's `values` point at the first step to multiply, past the zero point.
struct Tiles {
  int64_t rows = 0;
  int64_t columns = 0;  ///< Whole panels.

  /// For a whole block.
  void (*survey_a)(const Product& block, Survey& survey) = nullptr;
  /// For at most a tile's columns. It may be null.
  void (*survey_b)(const Product& columns, Survey& survey) = nullptr;
  /// Goes down a strip of those columns, which begins with a tile, at this row of the block.
  void (*multiply)(const Product& strip, int64_t first_row, const Survey& survey, Lookahead& next) = nullptr;
};

/// The fastest for this block that may be used, and that cannot saturate on a B with this zero point, and an
/// A of as many levels.
const Tiles& tiles_for(const Product& block, int zero_point);

}  // namespace graft::cpu::int8
