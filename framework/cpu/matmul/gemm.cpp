#include "framework/cpu/matmul/gemm.h"

#include <algorithm>

#include "framework/cpu/matmul/dot_products.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/outer_products.h"
#include "framework/cpu/matmul/streamed_products.h"
#include "framework/cpu/matmul/tall_products.h"

namespace graft::cpu {

int64_t scratch_floats(const Gemm& gemm) {
  if (gemm.rounds_to_bf16) return scratch_for_outer_products(gemm);
  // A part with fewer rows may suit dot products or streaming where the whole does not.
  const int64_t for_dots = suits_dot_products(gemm.with_rows(0, 1)) ? scratch_for_dot_products(gemm) : 0;
  // So may one with fewer columns be tall.
  const Gemm narrowest = gemm.with_columns(0, gemm_kernels().lanes);
  const int64_t for_tall = is_tall_product(narrowest) ? scratch_for_tall_product(narrowest) : 0;
  return std::max({scratch_for_outer_products(gemm), for_dots, scratch_for_streaming(gemm), for_tall});
}

void multiply(const Gemm& gemm, float* scratch) {
  if (gemm.rounds_to_bf16) return multiply_by_outer_products(gemm, scratch);
  if (suits_streaming(gemm)) return multiply_by_streaming(gemm, scratch);
  if (is_tall_product(gemm)) return multiply_tall_product(gemm, scratch);
  if (!suits_dot_products(gemm)) return multiply_by_outer_products(gemm, scratch);

  // Dot products take whole panels and whole quads, and leave the edges to outer products.
  const int64_t columns = gemm.columns - gemm.columns % gemm_kernels().dot_columns;
  const int64_t depth = gemm.depth - gemm.depth % quad;
  const Gemm panels = gemm.with_columns(0, columns);
  multiply_by_dot_products(panels.with_depth(0, depth), scratch);
  if (depth < gemm.depth) multiply_by_outer_products(panels.with_depth(depth, gemm.depth), scratch);
  if (columns < gemm.columns) multiply_by_outer_products(gemm.with_columns(columns, gemm.columns), scratch);
}

}  // namespace graft::cpu
