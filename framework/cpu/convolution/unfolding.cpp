// The filter's gradient as a matmul. The image is *unfolded*: each pixel of the features gets a row with all
// that its window sees.
//
//   sums[k, (tap, c)] = sum over pixels of features[pixel, k] * unfolded[pixel, (tap, c)]
//   filter[k, c, tap] = sums[k, (tap, c)]

#include "framework/cpu/convolution/unfolding.h"

#include <algorithm>
#include <cmath>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu::convolution {
namespace {

// So many are unfolded at a time. The sums are read and written once for each such block.
constexpr int64_t most_unfolded_pixels = 192;

int64_t floats_in_window(const Operands& sizes) { return sizes.taps() * sizes.image.channels; }

// What the window with this corner sees of one sample. Outside the image it sees 0.
void unfold_window(const Operands& operands, const float* sample, int64_t top, int64_t left, float* to) {
  const Images& image = operands.image;
  const int64_t floats_in_row = operands.across.taps * image.channels;
  const int64_t first_row = std::max<int64_t>(-top, 0);
  const int64_t end_row = std::min(image.height - top, operands.down.taps);
  const int64_t first_column = std::max<int64_t>(-left, 0);
  const int64_t end_column = std::min(image.width - left, operands.across.taps);
  const int64_t columns = end_column - first_column;
  if ((end_row - first_row) * columns < operands.taps()) std::fill_n(to, floats_in_window(operands), 0.0F);

  for (int64_t row = first_row; row < end_row; ++row) {
    const float* const from =
        sample + (top + row) * image.row_stride() + (left + first_column) * image.channels;
    std::copy_n(from, columns * image.channels, to + row * floats_in_row + first_column * image.channels);
  }
}

void unfold(const Operands& operands, Range pixels, float* to, int64_t stride) {
  const Images& features = operands.features;
  for (int64_t pixel = pixels.begin; pixel < pixels.end();) {
    const int64_t row = pixel / features.width;  // Counted through all samples.
    const float* const sample = operands.image.data + row / features.height * operands.image.sample_stride();
    const int64_t top = row % features.height * operands.down.stride - operands.down.padding;
    const int64_t row_start = row * features.width;
    for (; pixel < std::min(row_start + features.width, pixels.end()); ++pixel, to += stride) {
      const int64_t left = (pixel - row_start) * operands.across.stride - operands.across.padding;
      unfold_window(operands, sample, top, left, to);
    }
  }
}

// From [tap, channel] to [channel, tap]. Tells whether all are finite.
bool put_taps_last(const float* sums, int64_t taps, int64_t channels, float* filter) {
  bool are_finite = true;
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel, ++sums) {
      filter[channel * taps + tap] = *sums;
      are_finite &= std::isfinite(*sums);
    }
  }
  return are_finite;
}

class Unfolding : public Method {
 public:
  explicit Unfolding(const Operands& sizes)
      : Method("unfolded"), stride_(round_up(floats_in_window(sizes), floats_in_line)) {
    const Gemm largest = product(sizes, {.count = sizes.features.channels});
    unfolded_floats_ = largest.depth * stride_;
    scratch_floats = unfolded_floats_ + cpu::scratch_floats(largest);
  }

  bool run(const Operands& operands, const Worker& worker) const override {
    const Range rows =
        Range{.count = operands.features.channels}.part(worker.index, worker.team, fewest_channels);
    if (rows.count == 0) return true;
    float* const unfolded = worker.scratch;
    Gemm gemm = product(operands, rows);
    gemm.b.data = unfolded;
    gemm.c = operands.filter + rows.begin * gemm.c_stride;

    const Blocks blocks({.count = operands.features.pixels()}, most_unfolded_pixels, /*unit=*/1);
    for (int64_t block = 0; block < blocks.count(); ++block) {
      const Range pixels = blocks[block];
      unfold(operands, pixels, unfolded, stride_);
      gemm.a.data = operands.features.data + pixels.begin * operands.features.channels + rows.begin;
      gemm.depth = pixels.count;
      gemm.adds = block > 0;
      multiply(gemm, unfolded + unfolded_floats_);
    }

    // The sums lie in the filter's own memory, so each row goes through a copy.
    float* const copy = worker.scratch;
    for (int64_t row = 0; row < rows.count; ++row) {
      float* const sums = gemm.c + row * gemm.c_stride;
      std::copy_n(sums, gemm.columns, copy);
      if (!put_taps_last(copy, operands.taps(), operands.image.channels, sums)) return false;
    }
    return true;
  }

 private:
  // For some rows of the filter and the largest block of pixels, without its addresses.
  Gemm product(const Operands& sizes, Range rows) const {
    return {.rows = rows.count,
            .columns = floats_in_window(sizes),
            .depth = std::min(sizes.features.pixels(), most_unfolded_pixels),
            .a = {.row_stride = 1, .column_stride = sizes.features.channels},
            .b = {.row_stride = stride_, .column_stride = 1},
            .c_stride = floats_in_window(sizes)};
  }

  int64_t stride_;  // Between unfolded rows.
  int64_t unfolded_floats_ = 0;
};

}  // namespace

bool suits_unfolding(const Operands& sizes) {
  // Each unfolded value must meet enough channels to repay its copy, and shorter runs are slow to copy.
  constexpr int64_t fewest_uses = 64;
  constexpr int64_t shortest_run = 16;
  return sizes.has_strides() && sizes.features.channels >= fewest_uses &&
         sizes.across.taps * sizes.image.channels >= shortest_run;
}

std::unique_ptr<Method> make_unfolding(const Operands& sizes) { return std::make_unique<Unfolding>(sizes); }

}  // namespace graft::cpu::convolution
