// The passes of any convolution as matrix products, whose kernel finds the inputs through tables of offsets.
// So the windows are never copied. For each block of pixels and taps in windows.h:
//
//   outputs[pixel, k]    = sum over (tap, c) of inputs[pixel + tap, c] * filter[(tap, c), k]
//   filter[(tap, c), k] += sum over pixels of inputs[pixel + tap, c] * outputs[pixel, k]

#include "framework/cpu/convolution/direct.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/windows.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu::convolution {
namespace {

using Row = GatheredPanel::Row;
using Step = GatheredPanel::Step;

// A block of the filter has at most this many pairs of a tap and an input channel,
constexpr int64_t most_terms = 576;
// and this many output channels. That is 295 kB, for the L2 cache.
constexpr int64_t most_columns = 128;
// The pixels that go into one table. It is a whole number of tiles of every height.
constexpr int64_t strip_pixels = 96;
// With fewer channels, an image's pixels lie close enough together as they are.
constexpr int64_t fewest_channels_to_copy = 64;

// How the filter is cut into blocks.
struct FilterBlocks {
  int64_t inputs = 0;
  int64_t outputs = 0;

  explicit FilterBlocks(const Operands& sizes)
      : inputs(std::min(most_terms / sizes.taps(), sizes.inputs().channels)),
        outputs(std::min(most_columns, round_up(sizes.outputs().channels, channel_unit))) {}

  // Calls `visit` with the channels of each block's inputs and outputs.
  template <class Visit>
  void for_each(const Share& share, Visit visit) const {
    for (int64_t k = share.outputs.begin; k < share.outputs.end(); k += outputs) {
      const Range columns{.begin = k, .count = std::min(outputs, share.outputs.end() - k)};
      for (int64_t c = share.inputs.begin; c < share.inputs.end(); c += inputs)
        visit(Range{.begin = c, .count = std::min(inputs, share.inputs.end() - c)}, columns);
    }
  }
};

// Calls `multiply` with the block's pixels, a strip at a time, as `entry_of` puts them into a table.
template <class EntryOf, class Multiply>
void for_each_strip(const WindowBlock& block, Range rows, EntryOf entry_of, Multiply multiply) {
  std::array<std::decay_t<decltype(entry_of(PixelOffsets{}))>, strip_pixels> strip;
  size_t count = 0;
  block.for_each_pixel(rows, [&](PixelOffsets pixel) {
    strip[count++] = entry_of(pixel);
    if (count < strip.size()) return;
    multiply(std::span(strip.data(), count));
    count = 0;
  });
  if (count > 0) multiply(std::span(strip.data(), count));
}

// The forward pass, or the image's gradient.
//
//   for each block of the filter:      copy it into panels
//     for each block of windows:       list its taps and channels
//       for each strip of its pixels:  multiply it by each panel
class DirectImages : public Runner {
 public:
  explicit DirectImages(const Operands& sizes)
      : groups_(sizes),
        blocks_(sizes),
        width_(std::min(blocks_.outputs, kernels_.outer_columns)),
        panel_floats_(sizes.taps() * blocks_.inputs * width_) {
    scratch_floats = divide_up(blocks_.outputs, width_) * panel_floats_;
  }

  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    blocks_.for_each(share, [&](Range channels, Range columns) {
      for (int64_t j = 0; j < columns.count; j += width_) {
        const Range panel{.begin = columns.begin + j, .count = std::min(width_, columns.count - j)};
        pack_filter(operands, channels, panel, scratch + j / width_ * panel_floats_);
      }
      for (const WindowGroup& down : groups_.down) {
        for (const WindowGroup& across : groups_.across) {
          multiply({.operands = operands, .down = down, .across = across},
                   {.rows = share.rows, .outputs = columns, .inputs = channels}, scratch);
        }
      }
    });
    return true;
  }

 private:
  // As [tap, input channel, output channel].
  void pack_filter(const Operands& operands, Range channels, Range columns, float* to) const {
    const int64_t taps = operands.taps();
    const int64_t feature_stride = operands.image.channels * taps;
    Factor filter{.data = operands.filter, .row_stride = taps, .column_stride = feature_stride};
    if (operands.writes_image()) filter = filter.transposed();
    filter = filter.from(channels.begin, columns.begin);
    if (taps == 1) {
      return kernels_.copy(
          {.from = filter, .rows = channels.count, .columns = columns.count, .to = to, .to_stride = width_});
    }
    for (int64_t c = 0; c < channels.count; ++c) {
      kernels_.copy(
          {.from = {.data = filter.at(c, 0), .row_stride = 1, .column_stride = filter.column_stride},
           .rows = taps,
           .columns = columns.count,
           .to = to + c * width_,
           .to_stride = channels.count * width_});
    }
  }

  void multiply(const WindowBlock& block, const Share& part, const float* packed) const {
    const Images& inputs = block.operands.inputs();
    const bool adds = part.inputs.begin > 0;
    std::array<Step, most_terms> steps;
    size_t count = 0;
    block.for_each_tap([&](TapOffsets tap) {
      for (int64_t c = 0; c < part.inputs.count; ++c) {
        steps[count++] = {.a = tap.input + (part.inputs.begin + c) * inputs.channel_stride(),
                          .b = (tap.tap * part.inputs.count + c) * width_};
      }
    });
    if (count == 0 && adds) return;

    const auto row_of = [](PixelOffsets pixel) { return Row{.a = pixel.input, .c = pixel.output}; };
    for_each_strip(block, part.rows, row_of, [&](std::span<const Row> rows) {
      Lookahead ahead;
      for (int64_t j = 0; j < part.outputs.count; j += width_) {
        kernels_.gathered_panel({.rows = rows,
                                 .columns = std::min(width_, part.outputs.count - j),
                                 .steps = {steps.data(), count},
                                 .a = inputs.data,
                                 .b = packed + j / width_ * panel_floats_,
                                 .c = block.operands.outputs().data + part.outputs.begin + j,
                                 .adds = adds},
                                ahead);
      }
    });
  }

  const GemmKernels& kernels_ = gemm_kernels();
  WindowGroups groups_;
  FilterBlocks blocks_;
  int64_t width_;  // Of a panel.
  int64_t panel_floats_;
};

// The filter's gradient.
//
//   for each block of the filter:      clear its sums, which lie as [input channel, tap, output channel]
//     for each block of windows:       list its taps and channels
//       for each strip of its pixels:  add its product with each panel of the features to the sums
//     transpose the sums into the filter
//
// Each step of these products leads to another pixel. Pixels with many channels lie so far apart that they
// fall into few sets of the cache, so they are first copied together.
class DirectFilter : public Runner {
 public:
  explicit DirectFilter(const Operands& sizes)
      : groups_(sizes),
        blocks_(sizes),
        width_(std::min(blocks_.outputs, kernels_.outer_columns)),
        copies_image_(sizes.image.channels >= fewest_channels_to_copy),
        copies_features_(sizes.features.channels != width_),
        window_stride_(spread_stride(sizes.taps() * blocks_.inputs)) {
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
                               .b = copies_features_ ? copy : panel.from.data,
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
      run.from.data += pixels[first].*offset;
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

double direct_microseconds(const Operands& sizes, const Share& share) {
  // Measured, for each element.
  constexpr double to_copy_filter = 6e-4;
  constexpr double to_reach_pixels = 1.5e-4;
  const int64_t pixels = share.rows.count * sizes.outputs().width;
  const int64_t terms = sizes.taps() * share.inputs.count;
  // A stride makes the image that many times as large, and each of its pixels meets as many times fewer taps.
  const int64_t strides = sizes.down.stride * sizes.across.stride;
  const int64_t products = sizes.writes_image() ? pixels * terms / strides : pixels * terms;
  const int64_t inputs = sizes.writes_image() ? pixels / strides : pixels * std::min(strides, sizes.taps());
  return panel_microseconds(products, share.outputs.count) +
         to_copy_filter * static_cast<double>(terms * share.outputs.count) +
         to_reach_pixels * static_cast<double>(inputs * share.inputs.count + pixels * share.outputs.count);
}

std::unique_ptr<Runner> make_direct(const Operands& sizes) {
  if (sizes.writes_filter()) return std::make_unique<DirectFilter>(sizes);
  return std::make_unique<DirectImages>(sizes);
}

}  // namespace

bool suits_direct(const Operands& sizes) { return sizes.taps() <= most_terms; }

const Method direct_method{
    .name = "direct", .microseconds = &direct_microseconds, .make_runner = &make_direct};

}  // namespace graft::cpu::convolution
