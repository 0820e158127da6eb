#pragma once

#include <cstdint>

#include "framework/cpu/convolution/method.h"

/// Winograd's F(4x4, 3x3). A *tile* of 4 x 4 outputs depends on a *patch* of 6 x 6 inputs and on the 3 x 3
/// *taps* of a filter. Once all three are transformed to 36 *points*, the convolution is one product at each
/// point: 36 multiplications instead of 144.
namespace graft::cpu::convolution {

inline constexpr int64_t tile_side = 4;
inline constexpr int64_t filter_side = 3;
inline constexpr int64_t patch_side = tile_side + filter_side - 1;
inline constexpr int64_t filter_taps = filter_side * filter_side;
inline constexpr int64_t points = patch_side * patch_side;

/// Images under a grid of tiles, which are numbered row by row and sample by sample.
struct TiledImages : Images {
  int64_t tile_rows = 0;
  int64_t tile_columns = 0;
  /// The grid starts this far above each image, and this far to its left.
  int64_t padding_top = 0;
  int64_t padding_left = 0;

  int64_t tiles() const { return samples * tile_rows * tile_columns; }
};

/// A matrix of filters, each with its taps side by side.
struct Filters {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  /// Whether the taps count from the last to the first.
  bool is_flipped = false;

  float* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
};

/// A matrix for each point. It holds a block of filters, or a row of channels for each of some tiles.
struct Transformed {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t point_stride = 0;
};

/// For one instruction set. Those that restore a result tell whether all of it is finite.
struct WinogradTransforms {
  void (*from_patches)(const TiledImages& images, Range tiles, Range channels, Transformed to) = nullptr;
  void (*from_tiles)(const TiledImages& images, Range tiles, Range channels, Transformed to) = nullptr;
  void (*from_filters)(const Filters& filters, Range rows, Range columns, Transformed to) = nullptr;
  bool (*to_tiles)(Transformed from, const TiledImages& images, Range tiles, Range channels) = nullptr;
  bool (*to_filters)(Transformed from, const Filters& filters, Range rows, Range columns,
                     bool adds) = nullptr;
};

/// For the best instruction set that may be used.
const WinogradTransforms& winograd_transforms();

}  // namespace graft::cpu::convolution
