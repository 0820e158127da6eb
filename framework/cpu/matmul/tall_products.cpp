// A product with a tall and thin result as its own transpose, which has few rows and many columns:
//
//   c = a * b      =>      c' = b' * a'
//
// A tile that is one vector wide loads an element of A for each multiply-add, and so runs at half the speed.

#include "framework/cpu/matmul/tall_products.h"

#include "framework/cpu/matmul/copies.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// So much of B and of C is transposed at a time.
constexpr int64_t most_transposed_depth = 2048;
constexpr int64_t most_transposed_rows = 2048;

Gemm tall_block(const Gemm& gemm, int64_t row, int64_t k) {
  return gemm.with_rows(row, most_transposed_rows).with_depth(k, most_transposed_depth);
}

// Without the addresses of the copies.
Gemm transpose_of(const Gemm& block) {
  return {.rows = block.columns,
          .columns = block.rows,
          .depth = block.depth,
          .a = {.row_stride = spread_stride(block.depth), .column_stride = 1},
          .b = block.a.transposed(),
          .c_stride = spread_stride(block.rows),
          .scale = block.scale,
          .adds = block.adds};
}

void transpose_result(const Gemm& from, const Gemm& to) {
  gemm_kernels().copy({.from = from.result().transposed(),
                       .rows = to.rows,
                       .columns = to.columns,
                       .to = to.c,
                       .to_stride = to.c_stride});
}

void multiply_transposed(const Gemm& block, float* scratch) {
  Gemm turned = transpose_of(block);
  turned.a = copy_as_floats(block.b.transposed(), turned.rows, turned.depth, scratch);
  turned.c = scratch + turned.rows * turned.a.row_stride;
  if (block.adds) transpose_result(block, turned);
  multiply(turned, turned.c + turned.rows * turned.c_stride);
  transpose_result(turned, block);
}

}  // namespace

bool is_tall_product(const Gemm& gemm) {
  // Smaller ones do not repay the copies of B and C.
  constexpr int64_t fewest_rows = 64;
  constexpr int64_t least_depth = 96;
  // The transpose is then dot products, which gain only on the widest vectors.
  const int64_t lanes = gemm_kernels().lanes;
  if (!gemm.a.is_transposed() && lanes < floats_in_line) return false;
  return gemm.columns <= lanes && gemm.rows >= fewest_rows && gemm.depth >= least_depth;
}

int64_t scratch_for_tall_product(const Gemm& gemm) {
  const Gemm turned = transpose_of(tall_block(gemm, 0, 0));
  return turned.rows * (turned.a.row_stride + turned.c_stride) + scratch_floats(turned);
}

void multiply_tall_product(const Gemm& gemm, float* scratch) {
  for (int64_t row = 0; row < gemm.rows; row += most_transposed_rows) {
    for (int64_t k = 0; k < gemm.depth; k += most_transposed_depth)
      multiply_transposed(tall_block(gemm, row, k), scratch);
  }
}

}  // namespace graft::cpu
