// A product with a narrow result as its own transpose, which has few rows and many columns:
//
//   c = a * b      =>      c' = b' * a'
//
// A tile that is one vector wide loads an element of A for each multiply-add, and so runs at half the speed.

#include "framework/cpu/matmul/narrow_products.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// The rows of C that are transposed at a time.
constexpr int64_t most_transposed_rows = 2048;

// Without the addresses of the copies.
Gemm transpose_of(const Gemm& gemm) {
  const int64_t columns = std::min(gemm.rows, most_transposed_rows);
  return {.rows = gemm.columns,
          .columns = columns,
          .depth = gemm.depth,
          .a = {.row_stride = spread_stride(gemm.depth), .column_stride = 1},
          .b = gemm.a.transposed(),
          .c_stride = spread_stride(columns),
          .scale = gemm.scale,
          .adds = gemm.adds};
}

}  // namespace

bool is_narrow_product(const Gemm& gemm) {
  // Smaller ones do not repay the copies of B and C.
  constexpr int64_t fewest_rows = 64;
  constexpr int64_t least_depth = 96;
  // The transpose is then dot products, which gain only on the widest vectors.
  const int64_t lanes = gemm_kernels().lanes;
  if (!gemm.a.is_transposed() && lanes < floats_in_line) return false;
  return gemm.columns <= lanes && gemm.rows >= fewest_rows && gemm.depth >= least_depth;
}

int64_t scratch_for_narrow_product(const Gemm& gemm) {
  const Gemm turned = transpose_of(gemm);
  return turned.rows * (turned.a.row_stride + turned.c_stride) + scratch_floats(turned);
}

void multiply_narrow_product(const Gemm& gemm, float* scratch) {
  const GemmKernels& kernels = gemm_kernels();
  Gemm turned = transpose_of(gemm);
  turned.a.data = scratch;
  turned.c = scratch + turned.rows * turned.a.row_stride;
  kernels.copy({.from = gemm.b.transposed(),
                .rows = turned.rows,
                .columns = turned.depth,
                .to = scratch,
                .to_stride = turned.a.row_stride});

  for (int64_t row = 0; row < gemm.rows; row += most_transposed_rows) {
    const Gemm part = gemm.with_rows(row, most_transposed_rows);
    turned.columns = part.rows;
    turned.b = part.a.transposed();
    if (gemm.adds) {
      kernels.copy({.from = part.result().transposed(),
                    .rows = turned.rows,
                    .columns = turned.columns,
                    .to = turned.c,
                    .to_stride = turned.c_stride});
    }
    multiply(turned, turned.c + turned.rows * turned.c_stride);
    kernels.copy({.from = turned.result().transposed(),
                  .rows = part.rows,
                  .columns = part.columns,
                  .to = part.c,
                  .to_stride = part.c_stride});
  }
}

}  // namespace graft::cpu
