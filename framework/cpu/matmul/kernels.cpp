// Highway compiles the inner loops of a matmul once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/matmul/kernels.cpp"
#include <algorithm>
#include <array>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/copies-inl.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// A tile takes three quarters of the registers, and its operands the rest.
constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int tile_vectors = has_32_registers ? 24 : 12;

// Outer products.

constexpr int outer_vectors = has_32_registers ? 4 : 2;

// The processor does not foresee rows that lie far apart. This many steps outlast a load from the L2 cache.
constexpr int64_t rows_of_b_ahead = 6;

constexpr int outer_rows_of(int64_t vectors) {
  constexpr int most_rows = 8;  // Each row of A takes a general register.
  return std::min(tile_vectors / static_cast<int>(vectors), most_rows);
}

HWY_INLINE void prefetch_row(const float* row) {
  GRAFT_UNROLLED for (int j = 0; j < outer_vectors * lanes; j += floats_in_line) __builtin_prefetch(row + j);
}

// The sums of a tile of C, in registers.
template <int rows, int vectors>
struct Tile {
  V sums[rows][vectors];

  HWY_INLINE Tile() {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Zero(d);
    }
  }

  template <class ElementOfRow>
  HWY_INLINE void add_outer_product(ElementOfRow a, const float* b_row) {
    V b[vectors];
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) b[j] = hn::LoadU(d, b_row + j * lanes);
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      const V element = hn::Set(d, a(i));
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::MulAdd(element, b[j], sums[i][j]);
    }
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
template <int rows, int vectors, Reading reading = Reading::in_order>
HWY_NOINLINE void multiply_tiles(const Gemm& panel, int64_t row, int64_t end_row, Lookahead& next,
                                 float* packed = nullptr) {
  constexpr int64_t steps = Lookahead::steps_per_fetch;
  const Factor a = panel.a;
  const Factor b = panel.b;
  if constexpr (reading == Reading::in_order && vectors == outer_vectors && rows >= 4) {
    if (b.row_stride > vectors * lanes)
      return multiply_tiles<rows, vectors, Reading::ahead>(panel, row, end_row, next);
  }
  for (; row < end_row; row += rows) {
    Tile<rows, vectors> tile;
    const float* a_column = a.at(row, 0);
    const float* b_row = b.data;
    const float* const last = b.at(panel.depth, 0);
    for (int64_t left = panel.depth; left > 0; left -= steps) {
      next.fetch();
      const float* const end = left > steps ? b_row + steps * b.row_stride : last;
      do {
        if constexpr (reading == Reading::ahead_and_copying) {
          GRAFT_UNROLLED for (int j = 0; j < vectors; ++j, packed += lanes)
              hn::Store(hn::LoadU(d, b_row + j * lanes), d, packed);
        }
        tile.add_outer_product([&](int i) { return a_column[i * a.row_stride]; }, b_row);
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

template <int rows, int vectors>
HWY_NOINLINE void multiply_tiles(const GatheredPanel& panel, int64_t row, int64_t end_row, Lookahead& next) {
  const float* const b = panel.b;
  for (; row < end_row; row += rows) {
    Tile<rows, vectors> tile;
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
template <int vectors, int rows = outer_rows_of(vectors), class Panel>
void multiply_rows(const Panel& panel, int64_t row, Lookahead& next) {
  const int64_t left = rows_of(panel) - row;
  int64_t tiles = left / rows;
  if constexpr (rows == 6) {
    const int64_t missing = round_up(left, rows) - left;
    if (missing >= rows / 2 && missing <= tiles + 1) tiles += 1 - missing;
  }
  const int64_t end = row + tiles * rows;
  if (tiles > 0) multiply_tiles<rows, vectors>(panel, row, end, next);
  constexpr int fewer_rows = rows == 6 ? 5 : rows > 4 ? 4 : rows / 2;
  if constexpr (rows > 1) multiply_rows<vectors, fewer_rows>(panel, end, next);
}

template <class Panel, int vectors = outer_vectors>
void multiply_panel(const Panel& panel, Lookahead& next) {
  if constexpr (vectors > 1) {
    if (panel.columns <= (vectors - 1) * lanes) return multiply_panel<Panel, vectors - 1>(panel, next);
  }
  multiply_rows<vectors>(panel, 0, next);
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
    multiply_tiles<rows, outer_vectors, Reading::ahead_and_copying>(panel, 0, rows, next, packed);
    rest = panel.with_rows(rows, panel.rows);
  } else {
    pack_panel(panel, packed);
  }
  rest.b = packed_panel(packed, panel.columns, lanes);
  multiply_panel(rest, next);
}

// Dot products. A vector holds a quad of the depth from each of a few rows of A, and meets the same quad of
// one column of B. So B is read as it lies, and few lanes are idle however few the rows are.

constexpr int dot_vectors = 3;
constexpr int dot_columns = tile_vectors / dot_vectors;
constexpr int64_t dot_rows = dot_vectors * quads_in_vector;

// Lane i of each quad is the sum of that quad in vector i.
HWY_INLINE V sum_quads(V v0, V v1, V v2, V v3) {
  const V halves02 = hn::Add(hn::InterleaveLower(d, v0, v2), hn::InterleaveUpper(d, v0, v2));
  const V halves13 = hn::Add(hn::InterleaveLower(d, v1, v3), hn::InterleaveUpper(d, v1, v3));
  return hn::Add(hn::InterleaveLower(d, halves02, halves13), hn::InterleaveUpper(d, halves02, halves13));
}

template <int vectors>
HWY_NOINLINE void dot_tile(const Gemm& panel, int64_t first_row, const float* a, Lookahead& next) {
  V sums[vectors][dot_columns];
  GRAFT_UNROLLED for (int i = 0; i < vectors; ++i) {
    GRAFT_UNROLLED for (int j = 0; j < dot_columns; ++j) sums[i][j] = hn::Zero(d);
  }

  const int64_t b_stride = panel.b.column_stride;
  const float* b = panel.b.data;
  for (int64_t left = panel.depth / quad; left > 0; left -= Lookahead::steps_per_fetch) {
    next.fetch();
    const float* const end = b + std::min(left, Lookahead::steps_per_fetch) * quad;
    do {
      V rows[vectors];
      GRAFT_UNROLLED for (int i = 0; i < vectors; ++i) rows[i] = hn::Load(d, a + i * lanes);
      GRAFT_UNROLLED for (int j = 0; j < dot_columns; ++j) {
        const V column = hn::LoadDup128(d, b + j * b_stride);
        GRAFT_UNROLLED for (int i = 0; i < vectors; ++i) sums[i][j] = hn::MulAdd(rows[i], column, sums[i][j]);
      }
      a += vectors * lanes;
      b += quad;
    } while (b != end);
  }

  const V scale = hn::Set(d, panel.scale);
  const int64_t c_stride = panel.c_stride;
  const bool adds = panel.adds;
  GRAFT_UNROLLED for (int i = 0; i < vectors; ++i) {
    const int64_t row = first_row + i * quads_in_vector;
    const int64_t rows = panel.rows - row;
    float* const c = panel.c + row * c_stride;
    GRAFT_UNROLLED for (int j = 0; j < dot_columns; j += quad) {
      const V totals = sum_quads(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
      store_quads(hn::Mul(totals, scale), c + j, c_stride, rows, adds);
    }
  }
}

int64_t vectors_of_dot_tile(const Gemm& gemm, int64_t first_row) {
  return divide_up(std::min(gemm.rows - first_row, dot_rows), quads_in_vector);
}

void dot_panel(const Gemm& panel, const float* packed_a, Lookahead& next) {
  constexpr std::array tiles{&dot_tile<1>, &dot_tile<2>, &dot_tile<dot_vectors>};
  for (int64_t row = 0; row < panel.rows; row += dot_rows)
    tiles[vectors_of_dot_tile(panel, row) - 1](panel, row, packed_a + row * panel.depth, next);
}

void pack_quads(const Gemm& gemm, float* packed) {
  const Factor a = gemm.a;
  const int64_t depth = gemm.depth;
  for (int64_t tile = 0; tile < gemm.rows; tile += dot_rows) {
    const int64_t vectors = vectors_of_dot_tile(gemm, tile);
    for (int64_t i = 0; i < vectors; ++i) {
      const int64_t row = tile + i * quads_in_vector;
      const int64_t rows = gemm.rows - row;
      float* to = packed + tile * depth + i * lanes;
      for (int64_t k = 0; k < depth; k += quad, to += vectors * lanes)
        hn::Store(load_quads(a.at(row, 0) + k, a.row_stride, rows), d, to);
    }
  }
}

const GemmKernels* table_of_target() {
  static constexpr GemmKernels kernels{.lanes = lanes,
                                       .outer_panel = &multiply_panel<Gemm>,
                                       .outer_columns = outer_vectors * lanes,
                                       .outer_rows = outer_rows_of(outer_vectors),
                                       .pack_panel = &pack_panel,
                                       .pack_and_multiply = &pack_and_multiply,
                                       .gathered_panel = &multiply_panel<GatheredPanel>,
                                       .copy = &copy_matrix</*pads=*/false>,
                                       .dot_panel = &dot_panel,
                                       .dot_columns = dot_columns,
                                       .dot_rows = dot_rows,
                                       .pack_quads = &pack_quads};
  return &kernels;
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu {

const GemmKernels& gemm_kernels() {
  static const GemmKernels& kernels = *GRAFT_TABLE_OF_BEST_TARGET();
  return kernels;
}

}  // namespace graft::cpu
#endif
