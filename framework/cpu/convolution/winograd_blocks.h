#pragma once

#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/method.h"
#include "framework/cpu/convolution/winograd_transforms.h"

/// How Winograd's method cuts a pass into tiles and blocks. The sizes do not go by the cache's own, so that
/// the bits of a result do not either.
namespace graft::cpu::convolution {

/// The pairs of channels in a filter that is one block: 590 kB once transformed.
inline constexpr int64_t most_pairs_in_small_filter = int64_t{64} * 64;
/// The tiles that meet a small filter get the rest of the cache, and so are fewer the more channels they
/// have.
inline constexpr int64_t tile_channels_beside_small_filter = 1536;
/// A whole number of the matmul kernel's tiles, for each width.
inline constexpr int64_t tile_multiple = 12;

/// The largest block of each kind. The rows and columns are the filter's.
struct BlockSizes {
  int64_t tiles = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  Blocks cut_tiles(Range whole) const { return {whole, tiles, 1}; }
  Blocks cut_rows(Range whole) const { return {whole, rows, channel_unit}; }
  Blocks cut_columns(Range whole) const { return {whole, columns, channel_unit}; }
};

/// A block of a large filter is transformed again for each block of tiles, and shares the cache with it.
inline constexpr BlockSizes for_large_filter{.tiles = 64, .rows = 32, .columns = 64};

inline bool has_small_filter(const Operands& sizes) {
  return sizes.image.channels * sizes.features.channels <= most_pairs_in_small_filter;
}

inline int64_t winograd_tiles(const Images& outputs) {
  return outputs.samples * divide_up(outputs.height, tile_side) * divide_up(outputs.width, tile_side);
}

/// The largest blocks of a pass.
inline BlockSizes block_sizes(const Operands& sizes) {
  if (!has_small_filter(sizes)) return for_large_filter;
  const int64_t inputs = sizes.inputs().channels;
  const int64_t outputs = sizes.outputs().channels;
  const int64_t tiles = tile_channels_beside_small_filter / (inputs + outputs);
  // There the tiles are the depth, and a product of little depth is slow.
  if (sizes.writes_filter()) return {.tiles = 2 * tiles, .rows = outputs, .columns = inputs};
  return {.tiles = round_up(tiles, tile_multiple), .rows = inputs, .columns = outputs};
}

/// Lays a grid of tiles over the outputs, and one of patches over the inputs.
struct Grids {
  TiledImages inputs;
  TiledImages outputs;

  explicit Grids(const Operands& operands) : inputs{operands.inputs()}, outputs{operands.outputs()} {
    const auto padding = [&](const Window& window) {
      return operands.writes_image() ? filter_side - 1 - window.padding : window.padding;
    };
    inputs.padding_top = padding(operands.down);
    inputs.padding_left = padding(operands.across);
    inputs.tile_rows = outputs.tile_rows = divide_up(outputs.height, tile_side);
    inputs.tile_columns = outputs.tile_columns = divide_up(outputs.width, tile_side);
  }

  Range tiles_of(const Share& share) const {
    const auto tiles_above = [&](int64_t row) {
      const int64_t sample = row / outputs.height;
      return (sample * outputs.tile_rows + divide_up(row % outputs.height, tile_side)) * outputs.tile_columns;
    };
    const int64_t first = tiles_above(share.rows.begin);
    return {.begin = first, .count = tiles_above(share.rows.end()) - first};
  }
};

}  // namespace graft::cpu::convolution
