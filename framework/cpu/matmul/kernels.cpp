// Highway compiles the inner loops of a matmul once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/matmul/kernels.cpp"
#include <algorithm>
#include <array>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/rounding.h"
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

template <bool adds, int rows, int vectors>
HWY_INLINE void store_tile(const V (&sums)[rows][vectors], const Gemm& panel, int64_t first_row) {
  const V scale = hn::Set(d, panel.scale);
  const int64_t stride = panel.c_stride;
  const auto last_lanes = static_cast<size_t>(panel.columns - (vectors - 1) * lanes);
  float* c = panel.c + first_row * stride;
  GRAFT_UNROLLED for (int i = 0; i < rows; ++i, c += stride) {
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) {
      float* const to = c + j * lanes;
      if (j < vectors - 1 || HWY_LIKELY(last_lanes == lanes)) {
        hn::StoreU(hn::MulAdd(sums[i][j], scale, adds ? hn::LoadU(d, to) : hn::Zero(d)), d, to);
      } else {
        const V before = adds ? hn::LoadN(d, to, last_lanes) : hn::Zero(d);
        hn::StoreN(hn::MulAdd(sums[i][j], scale, before), d, to, last_lanes);
      }
    }
  }
}

template <int rows, int vectors>
HWY_NOINLINE void outer_tile(const Gemm& panel, int64_t first_row, Lookahead& next) {
  V sums[rows][vectors];
  GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Zero(d);
  }

  const Factor a = panel.a.from(first_row, 0);
  const Factor b = panel.b;
  const float* a_column = a.data;
  const float* b_row = b.data;
  for (int64_t left = panel.depth; left > 0; left -= Lookahead::steps_per_fetch) {
    next.fetch();
    const float* const end = b_row + std::min(left, Lookahead::steps_per_fetch) * b.row_stride;
    do {
      V row[vectors];
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) row[j] = hn::LoadU(d, b_row + j * lanes);
      GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
        const V element = hn::Set(d, a_column[i * a.row_stride]);
        GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::MulAdd(element, row[j], sums[i][j]);
      }
      if constexpr (vectors == outer_vectors) prefetch_row(b_row + rows_of_b_ahead * b.row_stride);
      a_column += a.column_stride;
      b_row += b.row_stride;
    } while (b_row != end);
  }

  if (panel.adds) return store_tile</*adds=*/true>(sums, panel, first_row);
  store_tile</*adds=*/false>(sums, panel, first_row);
}

// Whole tiles, and then ever smaller ones for the rows that are left.
template <int vectors, int rows = outer_rows_of(vectors)>
void outer_tiles(const Gemm& panel, int64_t row, Lookahead& next) {
  for (; row + rows <= panel.rows; row += rows) outer_tile<rows, vectors>(panel, row, next);
  if constexpr (rows > 1) outer_tiles<vectors, (rows > 4 ? 4 : rows / 2)>(panel, row, next);
}

template <int vectors = outer_vectors>
void outer_panel(const Gemm& panel, Lookahead& next) {
  if constexpr (vectors > 1) {
    if (panel.columns <= (vectors - 1) * lanes) return outer_panel<vectors - 1>(panel, next);
  }
  outer_tiles<vectors>(panel, 0, next);
}

void copy_rows(const Gemm& panel, float* packed) {
  const int64_t whole = panel.columns / lanes * lanes;
  const auto left_over = static_cast<size_t>(panel.columns - whole);
  const Factor b = panel.b;
  for (int64_t k = 0, depth = panel.depth; k < depth; ++k) {
    const float* const row = b.at(k, 0);
    for (int64_t j = 0; j < whole; j += lanes, packed += lanes) hn::Store(hn::LoadU(d, row + j), d, packed);
    if (left_over == 0) continue;
    hn::Store(hn::LoadN(d, row + whole, left_over), d, packed);
    packed += lanes;
  }
}

// One vector's columns of a transposed B. The last of the `columns` stands in for those past it.
HWY_INLINE void transpose_columns(Factor b, int64_t columns, int64_t depth, float* packed, int64_t width) {
  const auto column = [&](int64_t j) { return b.at(0, std::min(j, columns - 1)); };
  int64_t k = 0;
  for (; k + quad <= depth; k += quad) {
    Four quads;
    GRAFT_UNROLLED for (int64_t j = 0; j < quad; ++j) {
      const int64_t rows = std::max<int64_t>(divide_up(columns - j, quad), 1);
      quads[j] = load_quads(column(j) + k, quad * b.column_stride, rows);
    }
    const Four rows = transpose_quads(quads[0], quads[1], quads[2], quads[3]);
    GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i) hn::Store(rows[i], d, packed + (k + i) * width);
  }
  for (; k < depth; ++k) {
    for (int64_t j = 0; j < lanes; ++j) packed[k * width + j] = column(j)[k];
  }
}

void pack_panel(const Gemm& panel, float* packed) {
  if (!panel.b.is_transposed()) return copy_rows(panel, packed);
  const int64_t width = round_up(panel.columns, lanes);
  int64_t j = 0;
  for (; j + lanes <= panel.columns; j += lanes)
    transpose_columns(panel.b.from(0, j), lanes, panel.depth, packed + j, width);
  if (j < width) transpose_columns(panel.b.from(0, j), panel.columns - j, panel.depth, packed + j, width);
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
                                       .outer_panel = &outer_panel<>,
                                       .outer_columns = outer_vectors * lanes,
                                       .outer_rows = outer_rows_of(outer_vectors),
                                       .pack_panel = &pack_panel,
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
