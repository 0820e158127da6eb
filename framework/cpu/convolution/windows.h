#pragma once

#include <cstdint>
#include <vector>

#include "framework/cpu/convolution/method.h"

/// Which pixels of the outputs meet which taps of the filter.
///
/// Along an axis of 5 with 3 taps and a padding of 1, position 0 meets taps 1 and 2, positions 1 to 3 meet
/// all, and position 4 meets taps 0 and 1. Those are three *groups*. Within a group of rows and a group of
/// columns every pixel meets every tap, so that is a matrix product, and no zero of the padding is
/// multiplied.
namespace graft::cpu::convolution {

struct WindowGroup {
  /// A position of the outputs, or a tap. The two meet at the inputs' position that is the sum of theirs.
  struct Member {
    int64_t own = 0;
    int64_t input = 0;

    bool operator==(const Member&) const = default;
  };

  std::vector<Member> positions;
  std::vector<Member> taps;  ///< None where a stride skips the positions.
};

struct WindowGroups {
  explicit WindowGroups(const Operands& sizes);

  /// The most that one pixel meets, and at least 1. In the image's gradient, a stride leaves it few of them.
  int64_t most_taps() const;

  std::vector<WindowGroup> down;
  std::vector<WindowGroup> across;
};

/// Where a pixel of the outputs lies, and from where in the inputs its taps count.
struct PixelOffsets {
  int64_t input;
  int64_t output;
};

/// Where a tap lies among the filter's taps, and how far it reaches into the inputs.
struct TapOffsets {
  int64_t input = 0;
  int64_t tap = 0;
};

/// The pixels and the taps of a group of rows and a group of columns.
struct WindowBlock {
  const Operands& operands;
  const WindowGroup& down;
  const WindowGroup& across;

  /// Those in these rows, which count through all samples.
  template <class Visit>
  void for_each_pixel(Range rows, Visit visit) const {
    const Images inputs = operands.inputs();
    const Images outputs = operands.outputs();
    for (int64_t sample = rows.begin / outputs.height; sample * outputs.height < rows.end(); ++sample) {
      for (const WindowGroup::Member& y : down.positions) {
        const int64_t row = sample * outputs.height + y.own;
        if (row < rows.begin || row >= rows.end()) continue;
        const int64_t input_row = sample * inputs.sample_stride() + y.input * inputs.row_stride();
        const int64_t output_row = row * outputs.row_stride();
        for (const WindowGroup::Member& x : across.positions) {
          visit(PixelOffsets{.input = input_row + x.input * inputs.pixel_stride(),
                             .output = output_row + x.own * outputs.channels});
        }
      }
    }
  }

  template <class Visit>
  void for_each_tap(Visit visit) const {
    const Images& inputs = operands.inputs();
    for (const WindowGroup::Member& y : down.taps) {
      for (const WindowGroup::Member& x : across.taps) {
        visit(TapOffsets{.input = y.input * inputs.row_stride() + x.input * inputs.pixel_stride(),
                         .tap = y.own * operands.across.taps + x.own});
      }
    }
  }
};

}  // namespace graft::cpu::convolution
