// The passes of a 3 x 3 convolution by Winograd's method. Each is a matrix product at every point:
//
//   features[tile, k] = sum over c of image[tile, c] * filter[c, k]
//   filter[k, c]      = sum over tiles of features[tile, k] * image[tile, c]
//
// The image's gradient is the first of these too, from the features and the flipped filter.
//
// Transformed, a filter is four times as large. So it is transformed anew in each call, a block at a time
// into the L2 cache, which takes less time than reading it from further away.

#include "framework/cpu/convolution/winograd.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/winograd_blocks.h"
#include "framework/cpu/convolution/winograd_products.h"
#include "framework/cpu/convolution/winograd_transforms.h"

namespace graft::cpu::convolution {
namespace {

// The filter with a row for each channel of the features.
Filters filters_as_stored(const Operands& operands) {
  return {.data = operands.filter,
          .row_stride = operands.image.channels * filter_taps,
          .column_stride = filter_taps};
}

// The forward pass, or the image's gradient. The filter's rows are the channels of the inputs.
//
//   for each block of tiles:
//     for each block of the filter's columns:
//       for each block of its rows:   transform it, and the patches if they are new; add up their products
//       transform the sums into tiles
class WinogradImages : public Runner {
 public:
  explicit WinogradImages(const Operands& sizes)
      : is_one_block_(has_small_filter(sizes)), most_(block_sizes(sizes)) {
    const int64_t tiles = std::min(most_.tiles, winograd_tiles(sizes.outputs()));
    filter_ = Room(most_.rows, most_.columns);
    sums_ = Room(tiles, most_.columns);
    patches_ = Room(tiles, most_.rows);
    const int64_t patch_blocks = divide_up(sizes.inputs().channels, most_.rows);
    scratch_floats = sums_.floats() + patch_blocks * patches_.floats() + filter_.floats();
  }

  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    const Grids grids(operands);
    const Filters filters = filters_of(operands);
    const Blocks tiles = most_.cut_tiles(grids.tiles_of(share));
    const Blocks rows = most_.cut_rows(share.inputs);
    const Blocks columns = most_.cut_columns(share.outputs);

    const Transformed filter = filter_.at(scratch);
    const Transformed sums = sums_.at(filter.data + filter_.floats());
    float* const patches = sums.data + sums_.floats();
    for (int64_t t = 0; t < tiles.count(); ++t) {
      for (int64_t c = 0; c < columns.count(); ++c) {
        for (int64_t r = 0; r < rows.count(); ++r) {
          PointProducts products{.a = patches_.at(patches, columns.count() > 1 ? r : 0),
                                 .b = filter,
                                 .c = sums,
                                 .rows = tiles[t].count,
                                 .columns = columns[c].count,
                                 .depth = rows[r].count,
                                 .adds = r > 0,
                                 .is_a_far = c > 0};
          if (c == 0) transforms_.from_patches(grids.inputs, tiles[t], rows[r], products.a);
          if (t == 0 || !is_one_block_) transforms_.from_filters(filters, rows[r], columns[c], filter);
          if (is_one_block_) {
            products.upcoming = {upcoming_pixels(grids.inputs, tiles[t + 1]),
                                 upcoming_pixels(grids.outputs, tiles[t])};
          } else {
            const bool is_last_row = r + 1 == rows.count();
            products.upcoming = {is_last_row ? upcoming_filters(filters, rows[0], columns[c + 1])
                                             : upcoming_filters(filters, rows[r + 1], columns[c])};
          }
          multiply_points(products);
        }
        if (!transforms_.to_tiles(sums, grids.outputs, tiles[t], columns[c])) return false;
      }
    }
    return true;
  }

 private:
  static Filters filters_of(const Operands& operands) {
    Filters filters = filters_as_stored(operands);
    if (!operands.writes_image()) std::swap(filters.row_stride, filters.column_stride);
    filters.is_flipped = operands.writes_image();
    return filters;
  }

  const WinogradTransforms& transforms_ = winograd_transforms();
  bool is_one_block_;
  BlockSizes most_;
  Room filter_;
  Room sums_;
  Room patches_;
};

// The filter's gradient, whose rows are the channels of the features.
//
//   for each block of tiles:
//     for each block of the filter's columns:   transform the patches
//       for each block of its rows:             transform the tiles if they are new; multiply;
//                                               transform the product into taps, and add them
//
// A small filter is one block, so its products are added up first and transformed once.
class WinogradFilter : public Runner {
 public:
  explicit WinogradFilter(const Operands& sizes)
      : is_one_block_(has_small_filter(sizes)), most_(block_sizes(sizes)) {
    const int64_t tiles = std::min(most_.tiles, winograd_tiles(sizes.features));
    sums_ = Room(most_.rows, most_.columns);
    patches_ = Room(tiles, most_.columns);
    features_ = Room(tiles, most_.rows);
    const int64_t feature_blocks = divide_up(sizes.features.channels, most_.rows);
    scratch_floats = sums_.floats() + patches_.floats() + feature_blocks * features_.floats();
  }

  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    const Grids grids(operands);
    const Filters filters = filters_as_stored(operands);
    const Blocks tiles = most_.cut_tiles(grids.tiles_of(share));
    const Blocks rows = most_.cut_rows(share.outputs);
    const Blocks columns = most_.cut_columns(share.inputs);

    const Transformed sums = sums_.at(scratch);
    const Transformed patches = patches_.at(sums.data + sums_.floats());
    float* const features = patches.data + patches_.floats();
    for (int64_t t = 0; t < tiles.count(); ++t) {
      for (int64_t c = 0; c < columns.count(); ++c) {
        transforms_.from_patches(grids.inputs, tiles[t], columns[c], patches);
        for (int64_t r = 0; r < rows.count(); ++r) {
          PointProducts products{.a = features_.at(features, columns.count() > 1 ? r : 0),
                                 .b = patches,
                                 .c = sums,
                                 .rows = rows[r].count,
                                 .columns = columns[c].count,
                                 .depth = tiles[t].count,
                                 .transposes_a = true,
                                 .adds = is_one_block_ && t > 0,
                                 .is_a_far = c > 0};
          if (c == 0) transforms_.from_tiles(grids.outputs, tiles[t], rows[r], products.a);
          if (is_one_block_ && t + 1 < tiles.count()) {
            products.upcoming = {upcoming_pixels(grids.inputs, tiles[t + 1]),
                                 upcoming_pixels(grids.outputs, tiles[t + 1])};
            multiply_points(products);
            continue;
          }
          products.upcoming = {upcoming_filters(filters, rows[r], columns[c])};
          multiply_points(products);
          const bool adds = !is_one_block_ && t > 0;
          if (!transforms_.to_filters(sums, filters, rows[r], columns[c], adds)) return false;
        }
      }
    }
    return true;
  }

 private:
  const WinogradTransforms& transforms_ = winograd_transforms();
  bool is_one_block_;
  BlockSizes most_;
  Room sums_;
  Room patches_;
  Room features_;
};

double winograd_microseconds(const Operands& sizes, const Share& share) {
  // Measured, for each channel or each pair of channels.
  constexpr double to_transform_pixels = 0.006;
  constexpr double to_transform_filter = 0.006;
  const BlockSizes most = block_sizes(sizes);
  const int64_t tiles = Grids(sizes).tiles_of(share).count;
  const int64_t pairs = share.inputs.count * share.outputs.count;
  const int64_t filter_transforms = has_small_filter(sizes) ? 1 : divide_up(tiles, most.tiles);
  const int64_t columns = sizes.writes_filter() ? share.inputs.count : share.outputs.count;
  return panel_microseconds(points * tiles * pairs / columns, columns) +
         to_transform_pixels * static_cast<double>(tiles * (share.inputs.count + share.outputs.count)) +
         to_transform_filter * static_cast<double>(filter_transforms * pairs);
}

std::unique_ptr<Runner> make_winograd(const Operands& sizes) {
  if (sizes.writes_filter()) return std::make_unique<WinogradFilter>(sizes);
  return std::make_unique<WinogradImages>(sizes);
}

}  // namespace

const Method winograd_method{.name = "winograd",
                             .band_rows = tile_side,
                             .microseconds = &winograd_microseconds,
                             .make_runner = &make_winograd};

bool suits_winograd(const Operands& sizes) {
  const auto fits = [](const Window& window) {
    return window.taps == filter_side && window.stride == 1 && window.dilation == 1;
  };
  if (!fits(sizes.down) || !fits(sizes.across)) return false;
  if (std::min(sizes.image.channels, sizes.features.channels) < channel_unit) return false;
  // Tiles that stick out of a small image waste products. The transforms are repaid if half are saved.
  return 2 * points * winograd_tiles(sizes.features) <= filter_taps * sizes.features.pixels();
}

}  // namespace graft::cpu::convolution
