#include "framework/cpu/matmul/copies.h"

#include <algorithm>
#include <array>

#include "framework/base/rounding.h"

namespace graft::cpu {

Factor copy_as_floats(const Factor& from, int64_t rows, int64_t columns, float* to) {
  const int64_t stride = spread_stride(columns);
  gemm_kernels().copy({.from = from, .rows = rows, .columns = columns, .to = to, .to_stride = stride});
  return {.data = to, .row_stride = stride, .column_stride = 1};
}

// A transposed matrix is paired as it lies, a square at a time. The pairs are then transposed as if they were
// floats, within the L1 cache.
void copy_as_pairs(const MatrixCopy& copy, Pairing pairing) {
  const GemmKernels& kernels = gemm_kernels();
  if (!copy.from.is_transposed()) return kernels.copy_pairs(copy, pairing);

  constexpr int64_t side = 64;
  alignas(runtime::alignment) std::array<float, side * side> square;
  const int64_t rows_in_pair = pairing == Pairing::rows ? 2 : 1;
  const int64_t columns_in_pair = pairing == Pairing::columns ? 2 : 1;
  for (int64_t i = 0; i < copy.rows; i += side * rows_in_pair) {
    for (int64_t j = 0; j < copy.columns; j += side * columns_in_pair) {
      const int64_t rows = std::min(copy.rows - i, side * rows_in_pair);
      const int64_t columns = std::min(copy.columns - j, side * columns_in_pair);
      kernels.copy_pairs({.from = copy.from.from(i, j).transposed(),
                          .rows = columns,
                          .columns = rows,
                          .to = square.data(),
                          .to_stride = side},
                         pairing == Pairing::rows ? Pairing::columns : Pairing::rows);
      kernels.copy({.from = {.data = square.data(), .row_stride = 1, .column_stride = side},
                    .rows = divide_up(rows, rows_in_pair),
                    .columns = divide_up(columns, columns_in_pair),
                    .to = copy.to + i / rows_in_pair * copy.to_stride + j / columns_in_pair,
                    .to_stride = copy.to_stride});
    }
  }
}

}  // namespace graft::cpu
