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
#include "framework/cpu/convolution/direct_blocks.h"
#include "framework/cpu/convolution/direct_filter.h"
#include "framework/cpu/convolution/windows.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu::convolution {
namespace {

// The forward pass, or the image's gradient.
//
//   for each block of the filter:      copy it into panels
//     for each block of windows:       list its taps and channels
//       for each strip of its pixels:  multiply it by each panel
class DirectImages : public Runner {
 public:
  explicit DirectImages(const Operands& sizes)
      : groups_(sizes),
        blocks_(sizes, groups_),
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
  if (sizes.writes_filter()) return make_direct_filter(sizes);
  return std::make_unique<DirectImages>(sizes);
}

}  // namespace

bool suits_direct(const Operands& sizes) { return sizes.taps() <= most_terms; }

const Method direct_method{
    .name = "direct", .microseconds = &direct_microseconds, .make_runner = &make_direct};

}  // namespace graft::cpu::convolution
