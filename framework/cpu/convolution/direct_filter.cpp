// The filter's gradient by the direct method.
//
//   for each block of the filter:      clear its sums, which lie as [input channel, tap, output channel]
//     for each block of windows:       list its taps and channels
//       for each strip of its pixels:  add its product with each panel of the features to the sums
//     transpose the sums into the filter
//
// Each step of these products leads to another pixel. Pixels with many channels lie so far apart that they
// fall into few sets of the cache, so they are first copied together.

#include "framework/cpu/convolution/direct_filter.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/direct_blocks.h"
#include "framework/cpu/convolution/windows.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu::convolution {
namespace {

// With fewer channels, an image's pixels lie close enough together as they are.
constexpr int64_t fewest_channels_to_copy = 64;

class DirectFilter : public Runner {
 public:
  explicit DirectFilter(const Operands& sizes)
      : groups_(sizes),
        blocks_(sizes, groups_),
        width_(std::min(blocks_.outputs, kernels_.outer_columns)),
        copies_image_(sizes.image.channels >= fewest_channels_to_copy),
        copies_features_(sizes.features.channels != width_),
        window_stride_(spread_stride(groups_.most_taps() * blocks_.inputs)) {
    features_offset_ = sizes.taps() * blocks_.inputs * blocks_.outputs;
    windows_offset_ = features_offset_ + strip_pixels * width_;
    scratch_floats = windows_offset_ + (copies_image_ ? strip_pixels * window_stride_ : 0);
  }

  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    blocks_.for_each(share, [&](Range channels, Range columns) {
      const Share part{.rows = share.rows, .outputs = columns, .inputs = channels};
      std::fill_n(scratch, channels.count * operands.taps() * blocks_.outputs, 0.0F);
      for (const WindowGroup& down : groups_.down) {
        for (const WindowGroup& across : groups_.across)
          add_block({.operands = operands, .down = down, .across = across}, part, scratch);
      }
      store_sums(scratch, operands, part);
    });
    return true;
  }

 private:
  using Pixels = std::span<const PixelOffsets>;

  void add_block(const WindowBlock& block, const Share& part, float* scratch) const {
    const Images& image = block.operands.image;
    std::array<Row, most_terms> rows;
    int64_t count = 0;
    block.for_each_tap([&](TapOffsets tap) {
      for (int64_t c = 0; c < part.inputs.count; ++c, ++count) {
        rows[count] = {
            .a = copies_image_ ? count : tap.input + (part.inputs.begin + c) * image.channel_stride(),
            .c = (c * block.operands.taps() + tap.tap) * blocks_.outputs};
      }
    });
    if (count == 0) return;
    for_each_strip(block, part.rows, std::identity(), [&](Pixels pixels) {
      if (copies_image_) copy_windows(block, pixels, part.inputs, scratch + windows_offset_);
      add_strip(block.operands, std::span(rows).first(count), pixels, part.outputs, scratch);
    });
  }

  void add_strip(const Operands& operands, std::span<const Row> rows, Pixels pixels, Range columns,
                 float* scratch) const {
    const int64_t depth = std::ssize(pixels);
    std::array<Step, strip_pixels> steps;
    for (int64_t i = 0; i < depth; ++i) {
      steps[i] = {.a = copies_image_ ? i * window_stride_ : pixels[i].input,
                  .b = copies_features_ ? i * width_ : pixels[i].output};
    }

    // The next strip usually follows this one in memory.
    const Factor features{.data = operands.features.data + columns.begin,
                          .row_stride = operands.features.channels,
                          .column_stride = 1};
    const int64_t tiles = divide_up(std::ssize(rows), kernels_.outer_rows) * divide_up(columns.count, width_);
    Lookahead ahead;
    ahead.add(features.from(0, pixels.back().output), depth, columns.count);
    ahead.spread_over(tiles * depth);

    float* const copy = scratch + features_offset_;
    for (int64_t j = 0; j < columns.count; j += width_) {
      const int64_t count = std::min(width_, columns.count - j);
      const MatrixCopy panel{.from = features.from(0, j), .columns = count, .to = copy, .to_stride = width_};
      if (copies_features_) copy_pixels(panel, pixels, &PixelOffsets::output);
      kernels_.gathered_panel({.rows = rows,
                               .columns = count,
                               .steps = std::span(steps).first(pixels.size()),
                               .a = copies_image_ ? scratch + windows_offset_ : operands.image.data,
                               .b = copies_features_ ? copy : panel.from.at(0, 0),
                               .c = scratch + j,
                               .adds = true},
                              ahead);
    }
  }

  // As [pixel, tap, channel].
  void copy_windows(const WindowBlock& block, Pixels pixels, Range channels, float* to) const {
    const Images& image = block.operands.image;
    block.for_each_tap([&](TapOffsets tap) {
      const Factor from{.data = image.data + channels.begin + tap.input,
                        .row_stride = block.operands.across.stride * image.channels,
                        .column_stride = 1};
      copy_pixels({.from = from, .columns = channels.count, .to = to, .to_stride = window_stride_}, pixels,
                  &PixelOffsets::input);
      to += channels.count;
    });
  }

  // Gives the copy a row for each pixel. Those that lie one stride apart go in one call.
  void copy_pixels(const MatrixCopy& all, Pixels pixels, int64_t PixelOffsets::* offset) const {
    for (int64_t first = 0, end = 1; first < std::ssize(pixels); first = end++) {
      while (end < std::ssize(pixels) && pixels[end].*offset == pixels[end - 1].*offset + all.from.row_stride)
        ++end;
      MatrixCopy run = all;
      run.from.data = all.from.at(0, 0) + pixels[first].*offset;
      run.rows = end - first;
      run.to += first * all.to_stride;
      kernels_.copy(run);
    }
  }

  // A few rows at a time, so that the processor foresees the writes.
  void store_sums(const float* sums, const Operands& operands, const Share& part) const {
    const Factor turned{.data = sums, .row_stride = 1, .column_stride = blocks_.outputs};
    const int64_t stride = operands.image.channels * operands.taps();
    float* const first = operands.filter + part.outputs.begin * stride + part.inputs.begin * operands.taps();
    for (int64_t k = 0; k < part.outputs.count; k += channel_unit) {
      kernels_.copy({.from = turned.from(k, 0),
                     .rows = std::min(channel_unit, part.outputs.count - k),
                     .columns = part.inputs.count * operands.taps(),
                     .to = first + k * stride,
                     .to_stride = stride});
    }
  }

  const GemmKernels& kernels_ = gemm_kernels();
  WindowGroups groups_;
  FilterBlocks blocks_;
  int64_t width_;  // Of a panel.
  bool copies_image_;
  bool copies_features_;
  int64_t window_stride_;  // In the copy of the image.
  // In the scratch memory, which starts with the sums.
  int64_t features_offset_ = 0;
  int64_t windows_offset_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_direct_filter(const Operands& sizes) {
  return std::make_unique<DirectFilter>(sizes);
}

}  // namespace graft::cpu::convolution
