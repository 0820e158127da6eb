// The passes of any convolution as matrix products, whose kernel finds the inputs through tables of offsets.
// So the windows are never copied. For each block of pixels and taps in windows.h:
//
//   outputs[pixel, k]    = sum over (tap, c) of inputs[pixel + tap, c] * filter[(tap, c), k]
//   filter[(tap, c), k] += sum over pixels of inputs[pixel + tap, c] * outputs[pixel, k]

#include "framework/cpu/convolution/direct.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>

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
  std::array<decltype(entry_of(PixelOffsets{})), strip_pixels> strip;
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
//       for each strip of its pixels:  copy their features a panel at a time, and add the products to the
//       sums
//     transpose the sums into the filter
class DirectFilter : public Runner {
 public:
  explicit DirectFilter(const Operands& sizes)
      : groups_(sizes), blocks_(sizes), width_(std::min(blocks_.outputs, kernels_.outer_columns)) {
    scratch_floats = strip_pixels * width_ + sizes.taps() * blocks_.inputs * blocks_.outputs;
  }

  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    const int64_t taps = operands.taps();
    const int64_t filter_stride = operands.image.channels * taps;
    float* const sums = sums_in(scratch);
    blocks_.for_each(share, [&](Range channels, Range columns) {
      std::fill_n(sums, channels.count * taps * blocks_.outputs, 0.0F);
      for (const WindowGroup& down : groups_.down) {
        for (const WindowGroup& across : groups_.across) {
          multiply({.operands = operands, .down = down, .across = across},
                   {.rows = share.rows, .outputs = columns, .inputs = channels}, scratch);
        }
      }
      // A few rows at a time, so that the processor foresees the writes.
      const Factor turned{.data = sums, .row_stride = 1, .column_stride = blocks_.outputs};
      for (int64_t k = 0; k < columns.count; k += channel_unit) {
        kernels_.copy({.from = turned.from(k, 0),
                       .rows = std::min(channel_unit, columns.count - k),
                       .columns = channels.count * taps,
                       .to = operands.filter + (columns.begin + k) * filter_stride + channels.begin * taps,
                       .to_stride = filter_stride});
      }
    });
    return true;
  }

 private:
  // They follow a panel of features.
  float* sums_in(float* scratch) const { return scratch + strip_pixels * width_; }

  void multiply(const WindowBlock& block, const Share& part, float* scratch) const {
    const Images& image = block.operands.image;
    const Images& features = block.operands.features;
    std::array<Row, most_terms> rows;
    size_t count = 0;
    block.for_each_tap([&](TapOffsets tap) {
      for (int64_t c = 0; c < part.inputs.count; ++c) {
        rows[count++] = {.a = tap.input + (part.inputs.begin + c) * image.channel_stride(),
                         .c = (c * block.operands.taps() + tap.tap) * blocks_.outputs};
      }
    });

    const std::span<const Row> terms(rows.data(), count);
    if (terms.empty()) return;

    const auto step_of = [](PixelOffsets pixel) { return Step{.a = pixel.input, .b = pixel.output}; };
    for_each_strip(block, part.rows, step_of, [&](std::span<const Step> pixels) {
      std::array<Step, strip_pixels> steps;
      for (size_t i = 0; i < pixels.size(); ++i)
        steps[i] = {.a = pixels[i].a, .b = static_cast<int64_t>(i) * width_};
      // The next strip usually follows this one in memory.
      const float* const last = features.data + pixels.back().b + part.outputs.begin;
      const int64_t tiles =
          divide_up(std::ssize(terms), kernels_.outer_rows) * divide_up(part.outputs.count, width_);
      Lookahead ahead;
      ahead.add({.data = last, .row_stride = features.channels, .column_stride = 1}, std::ssize(pixels),
                part.outputs.count);
      ahead.spread_over(tiles * std::ssize(pixels));
      for (int64_t j = 0; j < part.outputs.count; j += width_) {
        const Range columns{.begin = part.outputs.begin + j,
                            .count = std::min(width_, part.outputs.count - j)};
        pack_features(features, pixels, columns, scratch);
        kernels_.gathered_panel({.rows = terms,
                                 .columns = columns.count,
                                 .steps = {steps.data(), pixels.size()},
                                 .a = image.data,
                                 .b = scratch,
                                 .c = sums_in(scratch) + j,
                                 .adds = true},
                                ahead);
      }
    });
  }

  // Pixels that are neighbours go in one copy.
  void pack_features(const Images& features, std::span<const Step> pixels, Range columns, float* to) const {
    for (size_t first = 0, end = 1; first < pixels.size(); first = end++) {
      while (end < pixels.size() && pixels[end].b == pixels[end - 1].b + features.channels) ++end;
      const float* const from = features.data + pixels[first].b + columns.begin;
      kernels_.copy({.from = {.data = from, .row_stride = features.channels, .column_stride = 1},
                     .rows = static_cast<int64_t>(end - first),
                     .columns = columns.count,
                     .to = to + static_cast<int64_t>(first) * width_,
                     .to_stride = width_});
    }
  }

  const GemmKernels& kernels_ = gemm_kernels();
  WindowGroups groups_;
  FilterBlocks blocks_;
  int64_t width_;  // Of a panel.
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
