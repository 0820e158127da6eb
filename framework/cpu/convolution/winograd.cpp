// The passes of a 3 x 3 convolution by Winograd's method. Each is a matrix product at every point:
//
//   features[tile, k] = sum over c of image[tile, c] * filter[c, k]
//   filter[k, c]      = sum over tiles of features[tile, k] * image[tile, c]
//
// The image's gradient is the first of these too, from the features and the flipped filter.
//
// Transformed, a filter is four times as large. Only a small one is kept so. A large one is transformed a
// block at a time, into the L2 cache, which takes less time than reading it from further away.

#include "framework/cpu/convolution/winograd.h"

#include <algorithm>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/winograd_products.h"
#include "framework/cpu/convolution/winograd_transforms.h"

namespace graft::cpu::convolution {
namespace {

// The sizes of blocks. They do not go by the cache's own, so that the bits of a result do not either.

// The pairs of channels in a filter that is one block: 590 kB once transformed.
constexpr int64_t most_pairs_in_small_filter = int64_t{64} * 64;
// The tiles that meet a small filter get the rest of the cache, and so are fewer the more channels they have.
constexpr int64_t tile_channels_beside_small_filter = 1536;
// A whole number of the matmul kernel's tiles, for each width.
constexpr int64_t tile_multiple = 12;

struct Share {
  Range rows;
  Range columns;
};

// The largest block of each kind. The rows and columns are the filter's.
struct BlockSizes {
  int64_t tiles = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  Blocks cut_tiles(Range whole) const { return {whole, tiles, 1}; }
  Blocks cut_rows(Range whole) const { return {whole, rows, fewest_channels}; }
  Blocks cut_columns(Range whole) const { return {whole, columns, fewest_channels}; }

  // A worker's part of a result with these rows and all the filter's columns. Workers with the same columns
  // repeat the costlier transform, so they get their own as long as those fill a block.
  Share share_of(const Worker& worker, Range all_rows, int64_t row_unit, Range all_columns) const {
    int64_t column_parts = std::clamp<int64_t>(all_columns.count / columns, 1, worker.team);
    while (worker.team % column_parts != 0) --column_parts;
    const int64_t row_parts = worker.team / column_parts;
    return {.rows = all_rows.part(worker.index / column_parts, row_parts, row_unit),
            .columns = all_columns.part(worker.index % column_parts, column_parts, fewest_channels)};
  }
};

// A block of a large filter is transformed again for each block of tiles, and shares the cache with it.
constexpr BlockSizes for_large_filter{.tiles = 64, .rows = 32, .columns = 64};

bool has_small_filter(const Operands& sizes) {
  return sizes.image.channels * sizes.features.channels <= most_pairs_in_small_filter;
}

// Lays a grid of tiles over the outputs, and one of patches over the inputs.
struct Grids {
  TiledImages inputs;
  TiledImages outputs;

  Grids(const Operands& operands, ir::Engine pass) : inputs{operands.image}, outputs{operands.features} {
    inputs.padding_top = operands.down.padding;
    inputs.padding_left = operands.across.padding;
    if (pass == ir::Engine::convolution_to_image) {
      inputs = {operands.features};
      outputs = {operands.image};
      inputs.padding_top = filter_side - 1 - operands.down.padding;
      inputs.padding_left = filter_side - 1 - operands.across.padding;
    }
    inputs.tile_rows = outputs.tile_rows = divide_up(outputs.height, tile_side);
    inputs.tile_columns = outputs.tile_columns = divide_up(outputs.width, tile_side);
  }
};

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
class WinogradImages : public Method {
 public:
  WinogradImages(const Operands& sizes, ir::Engine pass)
      : Method("winograd"), pass_(pass), keeps_filter_(has_small_filter(sizes)) {
    const Grids grids(sizes, pass);
    if (keeps_filter_) {
      const int64_t tiles =
          tile_channels_beside_small_filter / (grids.inputs.channels + grids.outputs.channels);
      most_ = {.tiles = round_up(tiles, tile_multiple),
               .rows = grids.inputs.channels,
               .columns = grids.outputs.channels};
    }
    const int64_t tiles = std::min(most_.tiles, grids.outputs.tiles());
    filter_ = Room(most_.rows, most_.columns);
    sums_ = Room(tiles, most_.columns);
    patches_ = Room(tiles, most_.rows);
    const int64_t patch_blocks = divide_up(grids.inputs.channels, most_.rows);
    kept_floats = keeps_filter_ ? filter_.floats() : 0;
    scratch_floats =
        sums_.floats() + patch_blocks * patches_.floats() + (keeps_filter_ ? 0 : filter_.floats());
  }

  void prepare(const Operands& operands, float* kept) const override {
    transforms_.from_filters(filters_of(operands), {.count = most_.rows}, {.count = most_.columns},
                             filter_.at(kept));
  }

  bool run(const Operands& operands, const Worker& worker) const override {
    const Grids grids(operands, pass_);
    const Filters filters = filters_of(operands);
    const Share share =
        most_.share_of(worker, {.count = grids.outputs.tiles()}, 1, {.count = grids.outputs.channels});
    const Blocks tiles = most_.cut_tiles(share.rows);
    const Blocks rows = most_.cut_rows({.count = grids.inputs.channels});
    const Blocks columns = most_.cut_columns(share.columns);

    float* const patches = worker.scratch + sums_.floats();
    const Transformed filter =
        filter_.at(keeps_filter_ ? worker.kept : patches + rows.count() * patches_.floats());
    const Transformed sums = sums_.at(worker.scratch);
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
          if (keeps_filter_) {
            products.upcoming = {upcoming_pixels(grids.inputs, tiles[t + 1]),
                                 upcoming_pixels(grids.outputs, tiles[t])};
          } else {
            transforms_.from_filters(filters, rows[r], columns[c], filter);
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
  Filters filters_of(const Operands& operands) const {
    Filters filters = filters_as_stored(operands);
    if (pass_ == ir::Engine::convolution) std::swap(filters.row_stride, filters.column_stride);
    filters.is_flipped = pass_ == ir::Engine::convolution_to_image;
    return filters;
  }

  const WinogradTransforms& transforms_ = winograd_transforms();
  ir::Engine pass_;
  bool keeps_filter_;
  BlockSizes most_ = for_large_filter;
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
class WinogradFilter : public Method {
 public:
  explicit WinogradFilter(const Operands& sizes)
      : Method("winograd"), is_one_block_(has_small_filter(sizes)) {
    if (is_one_block_) {
      // The tiles are the depth here, and a product of little depth is slow.
      const int64_t tiles =
          2 * tile_channels_beside_small_filter / (sizes.image.channels + sizes.features.channels);
      most_ = {.tiles = tiles, .rows = sizes.features.channels, .columns = sizes.image.channels};
    }
    const int64_t tiles = std::min(most_.tiles, winograd_tiles(sizes.features));
    sums_ = Room(most_.rows, most_.columns);
    patches_ = Room(tiles, most_.columns);
    features_ = Room(tiles, most_.rows);
    const int64_t feature_blocks = divide_up(sizes.features.channels, most_.rows);
    scratch_floats = sums_.floats() + patches_.floats() + feature_blocks * features_.floats();
  }

  bool run(const Operands& operands, const Worker& worker) const override {
    const Grids grids(operands, ir::Engine::convolution_to_filter);
    const Filters filters = filters_as_stored(operands);
    const Share share = most_.share_of(worker, {.count = operands.features.channels}, fewest_channels,
                                       {.count = operands.image.channels});
    if (share.rows.count == 0) return true;
    const Blocks tiles = most_.cut_tiles({.count = grids.outputs.tiles()});
    const Blocks rows = most_.cut_rows(share.rows);
    const Blocks columns = most_.cut_columns(share.columns);

    const Transformed sums = sums_.at(worker.scratch);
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
  BlockSizes most_ = for_large_filter;
  Room sums_;
  Room patches_;
  Room features_;
};

}  // namespace

bool suits_winograd(const Operands& sizes) {
  const auto fits = [](const Window& window) { return window.taps == filter_side && window.stride == 1; };
  if (!fits(sizes.down) || !fits(sizes.across)) return false;
  if (std::min(sizes.image.channels, sizes.features.channels) < fewest_channels) return false;
  // Tiles that stick out of a small image waste products. The transforms are repaid if half are saved.
  return 2 * points * winograd_tiles(sizes.features) <= filter_taps * sizes.features.pixels();
}

int64_t winograd_tiles(const Images& features) {
  return features.samples * divide_up(features.height, tile_side) * divide_up(features.width, tile_side);
}

std::unique_ptr<Method> make_winograd(const Operands& sizes, ir::Engine pass) {
  if (pass == ir::Engine::convolution_to_filter) return std::make_unique<WinogradFilter>(sizes);
  return std::make_unique<WinogradImages>(sizes, pass);
}

}  // namespace graft::cpu::convolution
