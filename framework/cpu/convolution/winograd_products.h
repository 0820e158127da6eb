#pragma once

#include <array>
#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/winograd_transforms.h"
#include "framework/cpu/matmul/gemm.h"

/// The matrix products between Winograd's transforms.
namespace graft::cpu::convolution {

/// Room for a transformed block.
class Room {
 public:
  Room() = default;
  /// An odd number of cache lines between the points spreads them over all sets of the cache.
  Room(int64_t rows, int64_t columns)
      : row_stride_(round_up(columns, floats_in_line)),
        point_stride_((rows * row_stride_ / floats_in_line | 1) * floats_in_line) {}

  int64_t floats() const { return points * point_stride_; }
  /// One of several such blocks that follow each other.
  Transformed at(float* first, int64_t block = 0) const {
    return {.data = first + block * floats(), .row_stride = row_stride_, .point_stride = point_stride_};
  }

 private:
  int64_t row_stride_ = 0;
  int64_t point_stride_ = 0;
};

/// Memory that the next transform will touch.
struct Upcoming {
  Factor first;
  int64_t rows = 0;
  int64_t floats_in_row = 0;
};

Upcoming upcoming_filters(const Filters& filters, Range rows, Range columns);
/// The rows of pixels that these tiles are the first to reach.
Upcoming upcoming_pixels(const TiledImages& images, Range tiles);

/// c = a * b at each point, or c += that.
struct PointProducts {
  Transformed a;
  Transformed b;
  Transformed c;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  bool transposes_a = false;
  bool adds = false;
  /// Whether A was transformed so long ago that it has left the cache.
  bool is_a_far = false;
  std::array<Upcoming, 2> upcoming;
};

/// The products are bound by arithmetic and the transforms by memory, so the former fetch for the latter.
void multiply_points(const PointProducts& products);

}  // namespace graft::cpu::convolution
