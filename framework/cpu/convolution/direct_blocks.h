#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/method.h"
#include "framework/cpu/convolution/windows.h"
#include "framework/cpu/matmul/kernels.h"

/// How the direct method cuts the filter and the pixels, in all three passes.
namespace graft::cpu::convolution {

using Row = GatheredPanel::Row;
using Step = GatheredPanel::Step;

/// In a block of the filter, a pixel meets at most this many pairs of a tap and an input channel.
inline constexpr int64_t most_terms = 576;
/// The output channels of a block.
inline constexpr int64_t most_columns = 128;
/// That is 295 kB, for the L2 cache.
inline constexpr int64_t most_floats_in_block = most_terms * most_columns;
/// The pixels that go into one table. It is a whole number of tiles of every height.
inline constexpr int64_t strip_pixels = 96;

/// How the filter is cut into blocks.
struct FilterBlocks {
  int64_t outputs = 0;
  int64_t inputs = 0;

  FilterBlocks(const Operands& sizes, const WindowGroups& groups)
      : outputs(std::min(most_columns, round_up(sizes.outputs().channels, channel_unit))),
        inputs(std::min({most_terms / groups.most_taps(), most_floats_in_block / (sizes.taps() * outputs),
                         sizes.inputs().channels})) {}

  /// Calls `visit` with the channels of each block's inputs and outputs.
  template <class Visit>
  void for_each(const Share& share, Visit visit) const {
    for (int64_t k = share.outputs.begin; k < share.outputs.end(); k += outputs) {
      const Range columns{.begin = k, .count = std::min(outputs, share.outputs.end() - k)};
      for (int64_t c = share.inputs.begin; c < share.inputs.end(); c += inputs)
        visit(Range{.begin = c, .count = std::min(inputs, share.inputs.end() - c)}, columns);
    }
  }
};

/// Calls `multiply` with the block's pixels, a strip at a time, as `entry_of` puts them into a table.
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

}  // namespace graft::cpu::convolution
