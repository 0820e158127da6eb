// Highway compiles the inner loops of a matmul once for each instruction set: those of this folder's
// -inl.h files, and the dot products here.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/matmul/kernels.cpp"
#include <algorithm>
#include <array>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/copies-inl.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/outer_tiles-inl.h"
#include "framework/cpu/matmul/pairs-inl.h"
#include "framework/cpu/matmul/streams-inl.h"
#include "framework/cpu/narrow_instructions.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// Dot products. A vector holds a quad of the depth from each of a few rows of A, and meets the same quad of
// one column of B. So B is read as it lies, and few lanes are idle however few the rows are.

constexpr int dot_vectors = 3;
constexpr int dot_columns = tile_vectors / dot_vectors;
constexpr int64_t dot_rows = dot_vectors * quads_in_vector;

template <int vectors>
HWY_NOINLINE void dot_tile(const Gemm& panel, int64_t first_row, const float* a, Lookahead& next) {
  V sums[vectors][dot_columns];
  GRAFT_UNROLLED for (int i = 0; i < vectors; ++i) {
    GRAFT_UNROLLED for (int j = 0; j < dot_columns; ++j) sums[i][j] = hn::Zero(d);
  }

  const int64_t b_stride = panel.b.column_stride;
  const float* b = panel.b.at(0, 0);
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
  auto pair_panel = &multiply_panel<EmulatedPairs, Gemm>;
  if (narrow_instructions().bf16) pair_panel = &multiply_panel<NativePairs, Gemm>;
  static const GemmKernels kernels{.lanes = lanes,
                                   .outer_panel = &multiply_panel<Floats, Gemm>,
                                   .outer_columns = outer_vectors * lanes,
                                   .outer_rows = outer_rows_of(outer_vectors),
                                   .pack_panel = &pack_panel,
                                   .pack_and_multiply = &pack_and_multiply,
                                   .gathered_panel = &multiply_panel<Floats, GatheredPanel>,
                                   .copy = &copy_matrix</*pads=*/false>,
                                   .pair_panel = pair_panel,
                                   .copy_pairs = &copy_pairs,
                                   .multiply_streams = &multiply_streams,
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
