// A product of so few rows that it only waits for B. So B is read once, as it lies, and never copied.

#include "framework/cpu/matmul/streamed_products.h"

#include <algorithm>

#include "framework/cpu/matmul/copies.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/outer_products.h"

namespace graft::cpu {
namespace {

// With more rows, arithmetic takes far longer than memory, and other kernels do it better.
constexpr int64_t most_streamed_rows = 16;
// So much of A stays in the L1 cache while B's columns pass, and so much of C while its rows do.
constexpr int64_t most_streamed_of_a = 9 * 1024;
constexpr int64_t most_streamed_of_c = 4 * 1024;

bool streams_copy_of_a(const Gemm& gemm) { return gemm.a.is_narrow() || gemm.a.is_transposed(); }

void stream_block(const Gemm& block) {
  const GemmKernels& kernels = gemm_kernels();
  if (block.b.is_transposed()) return kernels.multiply_streams(block);
  const int64_t most = most_streamed_of_c / block.rows / floats_in_line * floats_in_line;
  const int64_t width = even_part(block.columns, most, floats_in_line);
  for (int64_t n = 0; n < block.columns; n += width) kernels.multiply_streams(block.with_columns(n, width));
}

}  // namespace

bool suits_streaming(const Gemm& gemm) {
  // Each line of B ends with some work for each row, which a shorter line does not repay.
  constexpr int64_t shortest_line = 64;
  constexpr int64_t least_depth_per_row = 12;
  constexpr int64_t fewest_lines = 16;
  if (gemm.b.is_transposed()) {
    const bool is_deep = gemm.depth >= std::max(shortest_line, least_depth_per_row * gemm.rows);
    return gemm.rows <= most_streamed_rows && is_deep && gemm.columns >= fewest_lines;
  }
  // From the cache, outer products are quicker.
  if (gemm.rows > 1 && gemm.depth * gemm.columns <= most_floats_of_small_b) return false;
  return gemm.rows <= most_rows_untransposed && gemm.columns >= shortest_line && gemm.depth >= fewest_lines;
}

int64_t scratch_for_streaming(const Gemm& gemm) {
  if (!streams_copy_of_a(gemm)) return 0;
  const int64_t rows = std::min(gemm.rows, most_streamed_rows);
  const int64_t gaps = rows * 2 * floats_in_line;
  return std::min(rows * gemm.depth, most_streamed_of_a) + gaps;
}

void multiply_by_streaming(const Gemm& gemm, float* scratch) {
  // Rows of B are taken in whole vectors, and their ends are left to outer products.
  const int64_t left_over = gemm.b.is_transposed() ? 0 : gemm.columns % gemm_kernels().lanes;
  const Gemm whole = gemm.with_columns(0, gemm.columns - left_over);
  constexpr int64_t unit = 2 * floats_in_line;  // A cache line of narrow elements.
  const int64_t block_depth = even_part(gemm.depth, most_streamed_of_a / gemm.rows / unit * unit, unit);
  for (int64_t k = 0; k < gemm.depth; k += block_depth) {
    Gemm block = whole.with_depth(k, block_depth);
    if (streams_copy_of_a(gemm)) block.a = copy_as_floats(block.a, block.rows, block.depth, scratch);
    stream_block(block);
  }
  if (left_over > 0) multiply_by_outer_products(gemm.with_columns(whole.columns, left_over), scratch);
}

}  // namespace graft::cpu
