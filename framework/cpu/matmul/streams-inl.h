// The kernels of streamed_products.cpp. Each reads a few lines of B side by side, which lie far apart, and
// then the line after each. Several such streams come from memory faster than one.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_STREAMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_STREAMS_INL_H
#undef GRAFT_STREAMS_INL_H
#else
#define GRAFT_STREAMS_INL_H
#endif

#include <algorithm>
#include <array>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/outer_tiles-inl.h"
#include "framework/cpu/matmul/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// More gain nothing.
constexpr int most_streams = 8;

// How many elements ahead a stream asks for memory: at the same place in a later line.
template <class Element>
int64_t distance_ahead(int64_t line_length, int64_t line_stride) {
  constexpr int64_t least_bytes = 1024;
  return divide_up(least_bytes, line_length * int64_t{sizeof(Element)}) * line_stride;
}

// Dot products of some rows of A with one column from each stream. Each sum is still a whole vector.
template <int rows, int streams, class Element>
struct StreamTile {
  Tile<rows, streams> tile;
  const float* a[rows];
  const Element* b[streams];

  // The last row and the last column stand in for those past them.
  HWY_INLINE StreamTile(const Gemm& gemm, int64_t row, int64_t column, int64_t stream_length) {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) a[i] = gemm.a.at(std::min(row + i, gemm.rows - 1), 0);
    GRAFT_UNROLLED for (int j = 0; j < streams; ++j) b[j] =
        gemm.b.at<Element>(0, std::min(column + j * stream_length, gemm.columns - 1));
  }

  // A `count` makes the vectors shorter.
  template <class... Count>
  HWY_INLINE void add_vectors(int64_t k, Count... count) {
    V columns[streams];
    GRAFT_UNROLLED for (int j = 0; j < streams; ++j) columns[j] = load_floats(b[j] + k, count...);
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i)
        tile.add_to_row(i, load_floats(a[i] + k, count...), columns);
  }

  // On its way it asks for each stream's elements from `ahead` on, `pace` of them for each cache line that it
  // reads.
  HWY_INLINE void add_depth(int64_t depth, int64_t ahead, int64_t pace) {
    int64_t k = 0;
    // Two vectors in one round would run out of registers.
    for (; k + lanes <= depth; k += lanes) {
      if (k % in_cache_line<Element> == 0) {
        GRAFT_UNROLLED for (int j = 0; j < streams; ++j) __builtin_prefetch(b[j] + ahead);
        ahead += pace;
      }
      add_vectors(k);
    }
    if (k < depth) add_vectors(k, depth - k);
  }

  // Gives them row by row. Four sums share their shuffles.
  HWY_INLINE auto totals() const {
    constexpr int count = rows * streams;
    const auto sum = [](int index) { return std::min(index, count - 1); };
    std::array<float, round_up(count, quad)> all;
    GRAFT_UNROLLED for (int first = 0; first < count; first += quad) {
      Four four;
      GRAFT_UNROLLED for (int i = 0; i < quad; ++i) four[i] =
          tile.sums[sum(first + i) / streams][sum(first + i) % streams];
      hn::StoreU(add_up_quads(d, sum_quads(four[0], four[1], four[2], four[3])), d_quad, all.data() + first);
    }
    return all;
  }
};

// A transposed B: the streams are equal parts of its columns.
template <int rows, class Element>
HWY_NOINLINE void stream_columns(const Gemm gemm) {
  constexpr int streams = std::min(most_streams, tile_vectors / rows);
  const int64_t stream_length = divide_up(gemm.columns, streams);
  const int64_t ahead = distance_ahead<Element>(gemm.depth, gemm.b.column_stride);
  // The tiles that take the same columns share the asking, so that memory is busy all the time.
  const int64_t tiles = divide_up(gemm.rows, rows);
  const int64_t share = gemm.depth / tiles;
  const int64_t pace = divide_up(in_cache_line<Element>, tiles);

  for (int64_t n = 0; n < stream_length; ++n) {
    for (int64_t t = 0; t < tiles; ++t) {
      const int64_t row = t * rows;
      StreamTile<rows, streams, Element> tile(gemm, row, n, stream_length);
      tile.add_depth(gemm.depth, ahead + t * share, pace);

      const auto totals = tile.totals();
      for (int64_t i = 0; i < std::min<int64_t>(rows, gemm.rows - row); ++i) {
        float* const c = gemm.c + (row + i) * gemm.c_stride;
        GRAFT_UNROLLED for (int j = 0; j < streams; ++j) {
          const int64_t column = n + j * stream_length;
          if (column < gemm.columns)
            c[column] = totals[i * streams + j] * gemm.scale + (gemm.adds ? c[column] : 0);
        }
      }
    }
  }
}

// With the fewest tiles, and of those with the lowest.
template <int rows = has_32_registers ? 8 : 4>
void stream_transposed(const Gemm& gemm) {
  if constexpr (rows > 1) {
    constexpr int fewer = has_32_registers && rows > 2 ? rows - 2 : rows - 1;
    if (divide_up(gemm.rows, fewer) == divide_up(gemm.rows, rows)) return stream_transposed<fewer>(gemm);
  }
  with_element(gemm.b.type, [&]<class Element>(Element) { stream_columns<rows, Element>(gemm); });
}

// Where `stream_rows` is: at the rows `first`, `first + stream_length`, ... of B.
struct RowStreams {
  int64_t first = 0;
  int64_t stream_length = 0;
  int64_t ahead = 0;
};

// Takes tiles of this width from `column` on, while they fit. Gives the column after them.
template <int rows, int vectors, class Element>
HWY_INLINE int64_t add_rows_of_b(const Gemm& gemm, RowStreams at, int64_t column) {
  constexpr int64_t width = vectors * lanes;
  for (; column + width <= gemm.columns; column += width) {
    Tile<rows, vectors> tile;
    for (int64_t k = at.first; k < gemm.depth; k += at.stream_length) {
      const Element* const b = gemm.b.at<Element>(k, 0) + column;
      GRAFT_UNROLLED for (int64_t j = 0; j < width; j += in_cache_line<Element>)
          __builtin_prefetch(b + j + at.ahead);
      tile.add_outer_product([&](int i) { return gemm.a.at(i, 0)[k]; }, b);
    }
    tile.scale(gemm.scale);
    tile.write([&](int i) { return gemm.c + i * gemm.c_stride + column; }, width, gemm.adds || at.first > 0);
  }
  return column;
}

// A B that lies by rows: a few of them at a time are added to all of C.
template <int rows, class Element>
HWY_NOINLINE void stream_rows(const Gemm gemm) {
  RowStreams at{.stream_length = divide_up(gemm.depth, most_streams),
                .ahead = distance_ahead<Element>(gemm.columns, gemm.b.row_stride)};
  for (; at.first < at.stream_length; ++at.first) {
    const int64_t done = add_rows_of_b<rows, outer_vectors, Element>(gemm, at, 0);
    add_rows_of_b<rows, 1, Element>(gemm, at, done);
  }
}

template <int rows = most_rows_untransposed>
void stream_untransposed(const Gemm& gemm) {
  if constexpr (rows > 1) {
    if (gemm.rows < rows) return stream_untransposed<rows - 1>(gemm);
  }
  with_element(gemm.b.type, [&]<class Element>(Element) { stream_rows<rows, Element>(gemm); });
}

void multiply_streams(const Gemm& gemm) {
  if (gemm.b.is_transposed()) return stream_transposed(gemm);
  stream_untransposed(gemm);
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
