// Highway compiles Winograd's transforms once for each instruction set. Each lane of a vector is a channel.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/convolution/winograd_transforms.cpp"
#include <algorithm>
#include <array>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/cpu/convolution/winograd_transforms.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

using namespace convolution;

// Along one axis. A line is read as a polynomial's coefficients, and its points are 0, a, -a, b, -b and
// infinity. These a and b round far less than the usual 1 and 2, and their powers are exact.

constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float aa = a * a;
constexpr float bb = b * b;
// One over the product of a point's distances to the other finite ones.
constexpr float weight_of_0 = 1 / (aa * bb);
constexpr float weight_of_a = 1 / (2 * aa * (aa - bb));
constexpr float weight_of_b = 1 / (2 * bb * (bb - aa));

using TapLine = std::array<V, filter_side>;
using TileLine = std::array<V, tile_side>;
using PointLine = std::array<V, patch_side>;

HWY_INLINE V times(float factor, V x) { return hn::Mul(hn::Set(d, factor), x); }
HWY_INLINE V plus_times(V sum, float factor, V x) { return hn::MulAdd(hn::Set(d, factor), x, sum); }
HWY_INLINE V minus_times(V sum, float factor, V x) { return hn::NegMulAdd(hn::Set(d, factor), x, sum); }

// What a point and its negative share: the value is the even part, plus or minus the point times the odd.
struct Parts {
  V even;
  V odd;
};

HWY_INLINE PointLine at_points(V at_0, Parts at_a, Parts at_b, V at_infinity) {
  return {at_0,
          plus_times(at_a.even, a, at_a.odd),
          minus_times(at_a.even, a, at_a.odd),
          plus_times(at_b.even, b, at_b.odd),
          minus_times(at_b.even, b, at_b.odd),
          at_infinity};
}

HWY_INLINE Parts parts_of(V at_point, V at_negative) {
  return {.even = hn::Add(at_point, at_negative), .odd = hn::Sub(at_point, at_negative)};
}

HWY_INLINE PointLine from_patch_line(const PointLine& x) {
  const Parts at_a{.even = minus_times(x[4], bb, x[2]), .odd = minus_times(x[3], bb, x[1])};
  const Parts at_b{.even = minus_times(x[4], aa, x[2]), .odd = minus_times(x[3], aa, x[1])};
  const V at_0 = plus_times(minus_times(x[4], aa + bb, x[2]), aa * bb, x[0]);
  const V at_infinity = plus_times(minus_times(x[5], aa + bb, x[3]), aa * bb, x[1]);
  return at_points(at_0, at_a, at_b, at_infinity);
}

HWY_INLINE PointLine from_tile_line(const TileLine& y) {
  const Parts at_a{.even = plus_times(y[0], aa, y[2]), .odd = plus_times(y[1], aa, y[3])};
  const Parts at_b{.even = plus_times(y[0], bb, y[2]), .odd = plus_times(y[1], bb, y[3])};
  return at_points(y[0], at_a, at_b, y[3]);
}

HWY_INLINE PointLine from_tap_line(const TapLine& w) {
  const Parts at_a{.even = times(weight_of_a, plus_times(w[0], aa, w[2])), .odd = times(weight_of_a, w[1])};
  const Parts at_b{.even = times(weight_of_b, plus_times(w[0], bb, w[2])), .odd = times(weight_of_b, w[1])};
  return at_points(times(weight_of_0, w[0]), at_a, at_b, w[2]);
}

// The transpose of `from_tile_line`.
HWY_INLINE TileLine to_tile_line(const PointLine& p) {
  const Parts at_a = parts_of(p[1], p[2]);
  const Parts at_b = parts_of(p[3], p[4]);
  return {hn::Add(hn::Add(at_a.even, at_b.even), p[0]), plus_times(times(a, at_a.odd), b, at_b.odd),
          plus_times(times(aa, at_a.even), bb, at_b.even),
          plus_times(plus_times(p[5], a * aa, at_a.odd), b * bb, at_b.odd)};
}

// The transpose of `from_tap_line`.
HWY_INLINE TapLine to_tap_line(const PointLine& p) {
  const Parts at_a = parts_of(p[1], p[2]);
  const Parts at_b = parts_of(p[3], p[4]);
  return {plus_times(plus_times(times(weight_of_0, p[0]), weight_of_a, at_a.even), weight_of_b, at_b.even),
          plus_times(times(a * weight_of_a, at_a.odd), b * weight_of_b, at_b.odd),
          plus_times(plus_times(p[5], aa * weight_of_a, at_a.even), bb * weight_of_b, at_b.even)};
}

// Along both axes: first each row of a square, and then each column.
template <size_t from, size_t to, class Source, class Target>
HWY_INLINE void transform_square(std::array<V, to> (&transform)(const std::array<V, from>&), Source&& source,
                                 Target&& target) {
  std::array<std::array<V, from>, to> columns;
  GRAFT_UNROLLED for (size_t i = 0; i < from; ++i) {
    std::array<V, from> row;
    GRAFT_UNROLLED for (size_t j = 0; j < from; ++j) row[j] = source.load(i, j);
    const std::array<V, to> transformed = transform(row);
    GRAFT_UNROLLED for (size_t j = 0; j < to; ++j) columns[j][i] = transformed[j];
  }
  GRAFT_UNROLLED for (size_t j = 0; j < to; ++j) {
    const std::array<V, to> column = transform(columns[j]);
    GRAFT_UNROLLED for (size_t i = 0; i < to; ++i) target.store(i, j, column[i]);
  }
}

// Squares in memory.

// One vector of each point's matrix.
struct PointSquare {
  float* first;
  int64_t stride;

  HWY_INLINE PointSquare(Transformed matrices, int64_t row, int64_t column)
      : first(matrices.data + row * matrices.row_stride + column), stride(matrices.point_stride) {}
  HWY_INLINE V load(int64_t i, int64_t j) const {
    return hn::LoadU(d, first + (i * patch_side + j) * stride);
  }
  HWY_INLINE void store(int64_t i, int64_t j, V v) const {
    hn::StoreU(v, d, first + (i * patch_side + j) * stride);
  }
};

// One vector of channels in a patch or a tile. What lies outside the image is read as 0, and not written.
struct PixelSquare {
  float* data;
  int64_t corner;
  int64_t row_stride;
  int64_t column_stride;
  uint32_t rows_inside;  // A bit for each.
  uint32_t columns_inside;

  HWY_INLINE bool has(int64_t i, int64_t j) const {
    return HWY_LIKELY((rows_inside >> i & 1) != 0) && HWY_LIKELY((columns_inside >> j & 1) != 0);
  }
  HWY_INLINE float* at(int64_t i, int64_t j) const {
    return data + (corner + i * row_stride + j * column_stride);
  }
  HWY_INLINE V load(int64_t i, int64_t j) const { return has(i, j) ? hn::LoadU(d, at(i, j)) : hn::Zero(d); }
  HWY_INLINE void store(int64_t i, int64_t j, V v) const {
    if (has(i, j)) hn::StoreU(v, d, at(i, j));
  }
};

// Goes from tile to tile.
class TileWalk {
 public:
  HWY_INLINE TileWalk(const TiledImages& images, int64_t tile)
      : images_(images),
        sample_(tile / images.tile_columns / images.tile_rows),
        row_(tile / images.tile_columns % images.tile_rows),
        column_(tile % images.tile_columns) {}

  HWY_INLINE PixelSquare square(int64_t channel) const {
    const int64_t top = row_ * tile_side - images_.padding_top;
    const int64_t left = column_ * tile_side - images_.padding_left;
    return {.data = images_.data + sample_ * images_.sample_stride() + channel,
            .corner = top * images_.row_stride() + left * images_.channels,
            .row_stride = images_.row_stride(),
            .column_stride = images_.channels,
            .rows_inside = bits_inside(top, images_.height),
            .columns_inside = bits_inside(left, images_.width)};
  }

  HWY_INLINE void advance() {
    if (++column_ < images_.tile_columns) return;
    column_ = 0;
    if (++row_ < images_.tile_rows) return;
    row_ = 0;
    ++sample_;
  }

 private:
  // Bit i tells whether start + i is from 0 up to the extent.
  static HWY_INLINE uint32_t bits_inside(int64_t start, int64_t extent) {
    const auto bits_below = [](int64_t n) { return (1U << std::clamp<int64_t>(n, 0, patch_side)) - 1; };
    return bits_below(extent - start) & ~bits_below(-start);
  }

  const TiledImages images_;
  int64_t sample_;
  int64_t row_;
  int64_t column_;
};

// The taps of a vector of filters, in registers.
struct TapSquare {
  std::array<V, filter_taps> values;

  HWY_INLINE V load(int64_t i, int64_t j) const { return values[i * filter_side + j]; }
  HWY_INLINE void store(int64_t i, int64_t j, V v) { values[i * filter_side + j] = v; }
};

// In memory a filter's taps lie side by side. Three quads cover them, of which the last two overlap.
constexpr std::array<int64_t, 3> tap_quads{0, quad, filter_taps - quad};

HWY_INLINE TapSquare load_taps(const float* first, int64_t stride) {
  TapSquare square;
  GRAFT_UNROLLED for (const int64_t tap : tap_quads) {
    Four quads;
    GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i) quads[i] =
        load_quads(first + i * stride + tap, quad * stride, quads_in_vector);
    const Four by_tap = transpose_quads(quads[0], quads[1], quads[2], quads[3]);
    GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i) {
      const bool is_new = tap % quad == 0 || tap + i == filter_taps - 1;
      if (is_new) square.values[tap + i] = by_tap[i];
    }
  }
  return square;
}

HWY_INLINE void store_taps(const TapSquare& square, float* first, int64_t stride) {
  GRAFT_UNROLLED for (const int64_t tap : tap_quads) {
    const V* const by_tap = &square.values[tap];
    const Four quads = transpose_quads(by_tap[0], by_tap[1], by_tap[2], by_tap[3]);
    GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i)
        store_quads(quads[i], first + i * stride + tap, quad * stride, quads_in_vector, /*adds=*/false);
  }
}

// A target that adds up all that it is given. The total is finite only if every term is.
template <class Target>
struct Totalling {
  Target& target;
  V total;

  HWY_INLINE void store(int64_t i, int64_t j, V v) {
    total = hn::Add(total, v);
    target.store(i, j, v);
  }
};

HWY_INLINE bool is_finite(V v) { return hn::AllTrue(d, hn::IsFinite(v)); }

// Blocks. Where the channels end within a vector, the last one steps back and does some of them again.

HWY_INLINE int64_t vector_start(int64_t wanted, Range channels) {
  return std::min(wanted, channels.count - lanes);
}

template <auto& transform>
void from_pixels(const TiledImages& images, Range tiles, Range channels, Transformed to) {
  TileWalk walk(images, tiles.begin);
  for (int64_t tile = 0; tile < tiles.count; ++tile, walk.advance()) {
    for (int64_t next = 0; next < channels.count; next += lanes) {
      const int64_t channel = vector_start(next, channels);
      transform_square(transform, walk.square(channels.begin + channel), PointSquare(to, tile, channel));
    }
  }
}

bool to_tiles(Transformed from, const TiledImages& images, Range tiles, Range channels) {
  bool are_finite = true;
  TileWalk walk(images, tiles.begin);
  for (int64_t tile = 0; tile < tiles.count; ++tile, walk.advance()) {
    for (int64_t next = 0; next < channels.count; next += lanes) {
      const int64_t channel = vector_start(next, channels);
      PixelSquare pixels = walk.square(channels.begin + channel);
      Totalling<PixelSquare> result{.target = pixels, .total = hn::Zero(d)};
      transform_square(to_tile_line, PointSquare(from, tile, channel), result);
      are_finite &= is_finite(result.total);
    }
  }
  return are_finite;
}

void from_filters(const Filters& filters, Range rows, Range columns, Transformed to) {
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t next = 0; next < columns.count; next += lanes) {
      const int64_t column = vector_start(next, columns);
      TapSquare square =
          load_taps(filters.at(rows.begin + row, columns.begin + column), filters.column_stride);
      if (filters.is_flipped) {
        GRAFT_UNROLLED for (int64_t i = 0; i < filter_taps / 2; ++i)
            std::swap(square.values[i], square.values[filter_taps - 1 - i]);
      }
      transform_square(from_tap_line, square, PointSquare(to, row, column));
    }
  }
}

bool to_filters(Transformed from, const Filters& filters, Range rows, Range columns, bool adds) {
  bool are_finite = true;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t next = 0; next < columns.count; next += lanes) {
      const int64_t column = vector_start(next, columns);
      TapSquare square;
      Totalling<TapSquare> result{.target = square, .total = hn::Zero(d)};
      transform_square(to_tap_line, PointSquare(from, row, column), result);
      are_finite &= is_finite(result.total);

      float* const first = filters.at(rows.begin + row, columns.begin + column);
      if (adds) {
        const auto is_done = hn::FirstN(d, static_cast<size_t>(next - column));
        const TapSquare before = load_taps(first, filters.column_stride);
        GRAFT_UNROLLED for (int64_t i = 0; i < filter_taps; ++i) square.values[i] =
            hn::Add(before.values[i], hn::IfThenZeroElse(is_done, square.values[i]));
      }
      store_taps(square, first, filters.column_stride);
    }
  }
  return are_finite;
}

const WinogradTransforms* table_of_target() {
  static constexpr WinogradTransforms transforms{.from_patches = &from_pixels<from_patch_line>,
                                                 .from_tiles = &from_pixels<from_tile_line>,
                                                 .from_filters = &from_filters,
                                                 .to_tiles = &to_tiles,
                                                 .to_filters = &to_filters};
  return &transforms;
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu {

const convolution::WinogradTransforms& convolution::winograd_transforms() {
  static const WinogradTransforms& transforms = *GRAFT_TABLE_OF_BEST_TARGET();
  return transforms;
}

}  // namespace graft::cpu
#endif
