// A product as dot products of A's rows with B's columns. With few rows, transposing B would take as long as
// multiplying by it. So the small A is copied instead, and B is read once, in the order in which it lies.

#include "framework/cpu/matmul/dot_products.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/copies.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// More rows repay a transposed copy of B.
constexpr int64_t most_dot_rows = 160;
// The copy of A stays in the L2 cache. Within that, the deeper a block, the longer the runs that are read of
// B.
constexpr int64_t most_packed_floats = 64 * 1024;

int64_t floats_of_quads(const Gemm& gemm) {
  const int64_t floats = round_up(gemm.rows, gemm_kernels().dot_rows) * gemm.depth;
  return round_up(std::min(floats, most_packed_floats), floats_in_line);
}

}  // namespace

bool suits_dot_products(const Gemm& gemm) {
  // Each element of C ends with a sum across lanes, where the other way shuffles each element of B.
  constexpr int64_t least_depth_per_row = 2;
  constexpr int64_t least_depth = 64;
  // Fewer columns do not repay the copy of A.
  constexpr int64_t fewest_columns = 32;
  if (gemm.a.is_transposed() || !gemm.b.is_transposed()) return false;
  const bool is_deep = gemm.depth >= std::max(least_depth_per_row * gemm.rows, least_depth);
  return is_deep && gemm.rows <= most_dot_rows && gemm.columns >= fewest_columns;
}

int64_t scratch_for_dot_products(const Gemm& gemm) {
  const GemmKernels& kernels = gemm_kernels();
  const int64_t quads = floats_of_quads(gemm);
  // After the quads, a narrow block of A and each narrow panel of B are widened in turn.
  const int64_t deepest = std::min(gemm.depth, most_packed_floats / kernels.dot_rows);
  const int64_t gaps_of_a = std::min(gemm.rows, most_dot_rows) * 2 * floats_in_line;
  const int64_t wide_a = gemm.a.is_narrow() ? quads + gaps_of_a : 0;
  const int64_t wide_b = gemm.b.is_narrow() ? kernels.dot_columns * spread_stride(deepest) : 0;
  return quads + std::max(wide_a, wide_b);
}

void multiply_by_dot_products(const Gemm& gemm, float* scratch) {
  constexpr int64_t depth_per_fetch = Lookahead::steps_per_fetch * quad;
  const GemmKernels& kernels = gemm_kernels();
  const int64_t tiles = divide_up(gemm.rows, kernels.dot_rows);
  const int64_t deepest = most_packed_floats / (tiles * kernels.dot_rows * depth_per_fetch) * depth_per_fetch;
  const int64_t block_depth = even_part(gemm.depth, deepest, depth_per_fetch);
  const int64_t width = kernels.dot_columns;
  float* const wide = scratch + floats_of_quads(gemm);

  for (int64_t k = 0; k < gemm.depth; k += block_depth) {
    Gemm block = gemm.with_depth(k, block_depth);
    if (block.a.is_narrow()) block.a = copy_as_floats(block.a, block.rows, block.depth, wide);
    kernels.pack_quads(block, scratch);
    for (int64_t n = 0; n < block.columns; n += width) {
      Gemm next = block.with_columns(n + width, width);
      if (next.is_empty()) next = gemm.with_depth(k + block_depth, block_depth).with_columns(0, width);
      Lookahead ahead;
      ahead.add(next.b, next.depth, next.columns);
      ahead.spread_over(tiles * block.depth / quad);
      Gemm panel = block.with_columns(n, width);
      if (panel.b.is_narrow())
        panel.b = copy_as_floats(panel.b.transposed(), width, panel.depth, wide).transposed();
      kernels.dot_panel(panel, scratch, ahead);
    }
  }
}

}  // namespace graft::cpu
