// The tiles of outer products: an element of A times a row of B, added to sums that stay in registers.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_OUTER_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_OUTER_TILES_INL_H
#undef GRAFT_OUTER_TILES_INL_H
#else
#define GRAFT_OUTER_TILES_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/copies-inl.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/widen-inl.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// A tile takes three quarters of the registers, and its operands the rest.
constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int tile_vectors = has_32_registers ? 24 : 12;

constexpr int outer_vectors = has_32_registers ? 4 : 2;

// The processor does not foresee rows that lie far apart. This many steps outlast a load from the L2 cache.
constexpr int64_t rows_of_b_ahead = 6;

constexpr int outer_rows_of(int64_t vectors) {
  constexpr int most_rows = 8;  // Each row of A takes a general register.
  return std::min(tile_vectors / static_cast<int>(vectors), most_rows);
}

template <class Element>
constexpr int64_t in_cache_line = runtime::alignment / sizeof(Element);

template <class Element>
HWY_INLINE void prefetch_row(const Element* row) {
  GRAFT_UNROLLED for (int j = 0; j < outer_vectors * lanes; j += in_cache_line<Element>)
      __builtin_prefetch(row + j);
}

// What the lanes of a tile's operands hold: these, or the pairs of pairs-inl.h.
struct Floats {
  static HWY_INLINE V multiply_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }
};

// The sums of a tile of C, in registers.
template <int rows, int vectors, class Lanes = Floats>
struct Tile {
  V sums[rows][vectors];

  HWY_INLINE Tile() {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Zero(d);
    }
  }

  HWY_INLINE void add_to_row(int i, V a, const V (&b)[vectors]) {
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = Lanes::multiply_add(a, b[j], sums[i][j]);
  }

  template <class ElementOfRow, class Element>
  HWY_INLINE void add_outer_product(ElementOfRow a, const Element* b_row) {
    V b[vectors];
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) b[j] = load_floats(b_row + j * lanes);
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) add_to_row(i, hn::Set(d, a(i)), b);
  }

  HWY_INLINE void scale(float factor) {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Mul(sums[i][j], hn::Set(d, factor));
    }
  }

  template <class StartOfRow>
  HWY_INLINE void write(StartOfRow c, int64_t columns, bool adds) const {
    if (adds) return store</*adds=*/true>(c, columns);
    store</*adds=*/false>(c, columns);
  }

  template <bool adds, class StartOfRow>
  HWY_INLINE void store(StartOfRow c, int64_t columns) const {
    const auto last_lanes = static_cast<size_t>(columns - (vectors - 1) * lanes);
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      float* const row = c(i);
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) {
        float* const to = row + j * lanes;
        if (j < vectors - 1 || HWY_LIKELY(last_lanes == lanes)) {
          hn::StoreU(adds ? hn::Add(sums[i][j], hn::LoadU(d, to)) : sums[i][j], d, to);
        } else {
          hn::StoreN(adds ? hn::Add(sums[i][j], hn::LoadN(d, to, last_lanes)) : sums[i][j], d, to,
                     last_lanes);
        }
      }
    }
  }
};

// How a tile reads B. A panel's copy is read in order, which the processor foresees.
enum class Reading : uint8_t { in_order, ahead, ahead_and_copying };

// The tiles of this height from a row up to another. Only one that is copying needs `packed`.
template <class Lanes, int rows, int vectors, Reading reading = Reading::in_order, class Element = float>
HWY_NOINLINE void multiply_tiles(const Gemm& panel, int64_t row, int64_t end_row, Lookahead& next,
                                 float* packed = nullptr) {
  constexpr int64_t steps = Lookahead::steps_per_fetch;
  const Factor a = panel.a;
  const Factor b = panel.b;
  constexpr bool may_be_in_place = std::is_same_v<Lanes, Floats> && reading == Reading::in_order;
  if constexpr (may_be_in_place && vectors == outer_vectors && rows >= 4) {
    if (b.row_stride > vectors * lanes)
      return multiply_tiles<Lanes, rows, vectors, Reading::ahead>(panel, row, end_row, next);
  }
  for (; row < end_row; row += rows) {
    Tile<rows, vectors, Lanes> tile;
    const float* a_column = a.at(row, 0);
    const Element* b_row = b.at<Element>(0, 0);
    const Element* const last = b.at<Element>(panel.depth, 0);
    for (int64_t left = panel.depth; left > 0; left -= steps) {
      next.fetch();
      const Element* const end = left > steps ? b_row + steps * b.row_stride : last;
      do {
        V b_vectors[vectors];
        GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) b_vectors[j] = load_floats(b_row + j * lanes);
        if constexpr (reading == Reading::ahead_and_copying) {
          GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) hn::Store(b_vectors[j], d, packed + j * lanes);
          packed += vectors * lanes;
        }
        GRAFT_UNROLLED for (int i = 0; i < rows; ++i)
            tile.add_to_row(i, hn::Set(d, a_column[i * a.row_stride]), b_vectors);
        if constexpr (reading != Reading::in_order) prefetch_row(b_row + rows_of_b_ahead * b.row_stride);
        a_column += a.column_stride;
        b_row += b.row_stride;
      } while (b_row != end);
    }
    if (panel.scale != 1) tile.scale(panel.scale);
    const int64_t stride = panel.c_stride;
    float* const c = panel.c + row * stride;
    tile.write([&](int i) { return c + i * stride; }, panel.columns, panel.adds);
  }
}

template <class Lanes, int rows, int vectors>
HWY_NOINLINE void multiply_tiles(const GatheredPanel& panel, int64_t row, int64_t end_row, Lookahead& next) {
  const float* const b = panel.b;
  for (; row < end_row; row += rows) {
    Tile<rows, vectors, Lanes> tile;
    const GatheredPanel::Row* const offsets = panel.rows.data() + row;
    const float* a[rows];
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) a[i] = panel.a + offsets[i].a;
    const GatheredPanel::Step* step = panel.steps.data();
    for (int64_t left = std::ssize(panel.steps); left > 0; left -= Lookahead::steps_per_fetch) {
      next.fetch();
      const GatheredPanel::Step* const end = step + std::min(left, Lookahead::steps_per_fetch);
      do {
        tile.add_outer_product([&](int i) { return a[i][step->a]; }, b + step->b);
      } while (++step != end);
    }
    float* const c = panel.c;
    tile.write([&](int i) { return c + offsets[i].c; }, panel.columns, panel.adds);
  }
}

int64_t rows_of(const Gemm& panel) { return panel.rows; }
int64_t rows_of(const GatheredPanel& panel) { return std::ssize(panel.rows); }

// Whole tiles, and then ever smaller ones for the rows that are left. A tile of one to three rows would
// wait for its loads, so some tiles of six rows give up one each to avoid it.
template <class Lanes, int vectors, int rows = outer_rows_of(vectors), class Panel>
void multiply_rows(const Panel& panel, int64_t row, Lookahead& next) {
  const int64_t left = rows_of(panel) - row;
  int64_t tiles = left / rows;
  if constexpr (rows == 6) {
    const int64_t missing = round_up(left, rows) - left;
    if (missing >= rows / 2 && missing <= tiles + 1) tiles += 1 - missing;
  }
  const int64_t end = row + tiles * rows;
  if (tiles > 0) multiply_tiles<Lanes, rows, vectors>(panel, row, end, next);
  constexpr int fewer_rows = rows == 6 ? 5 : rows > 4 ? 4 : rows / 2;
  if constexpr (rows > 1) multiply_rows<Lanes, vectors, fewer_rows>(panel, end, next);
}

template <class Lanes, class Panel, int vectors = outer_vectors>
void multiply_panel(const Panel& panel, Lookahead& next) {
  if constexpr (vectors > 1) {
    if (panel.columns <= (vectors - 1) * lanes) return multiply_panel<Lanes, Panel, vectors - 1>(panel, next);
  }
  multiply_rows<Lanes, vectors>(panel, 0, next);
}

void pack_panel(const Gemm& panel, float* packed) {
  copy_matrix</*pads=*/true>({.from = panel.b,
                              .rows = panel.depth,
                              .columns = panel.columns,
                              .to = packed,
                              .to_stride = round_up(panel.columns, lanes)});
}

void pack_and_multiply(const Gemm& panel, float* packed, Lookahead& next) {
  constexpr int rows = outer_rows_of(outer_vectors);
  Gemm rest = panel;
  if (!panel.b.is_transposed() && panel.rows >= rows && panel.columns == outer_vectors * lanes) {
    with_element(panel.b.type, [&]<class Element>(Element) {
      multiply_tiles<Floats, rows, outer_vectors, Reading::ahead_and_copying, Element>(panel, 0, rows, next,
                                                                                       packed);
    });
    rest = panel.with_rows(rows, panel.rows);
  } else {
    pack_panel(panel, packed);
  }
  rest.b = packed_panel(packed, panel.columns, lanes);
  multiply_panel<Floats>(rest, next);
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
