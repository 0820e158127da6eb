// An 8-bit product in blocks that fit the caches.
//
//   for each block of A, which stays in the L2 cache:
//     for each tile's worth of B's panels:
//       for each strip of A's rows:        ask for what comes next; multiply the strip by the panels
//
// So B, which is usually a weight, comes from memory once and just before its turn, whether A has one row or
// hundreds.

#include "framework/cpu/int8/product.h"

#include <limits>

#include "framework/base/rounding.h"
#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/tiles.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/lookahead.h"
#include "framework/ir/quantise.h"

namespace graft::cpu::int8 {
namespace {

// A whole number of tiles of every height.
constexpr int64_t strip_rows = 48;
static_assert(most_block_rows % strip_rows == 0);
// Sums are exact within a block of the depth. The blocks are added up in C.
static_assert(deepest_block * std::numeric_limits<uint8_t>::max() * std::numeric_limits<int8_t>::max() <=
              std::numeric_limits<int32_t>::max());

// As `Tiles` take it: B's values point past the zero point.
Product part_of_depth(const Product& product, int64_t first, int64_t most) {
  if (first >= product.depth) return {};
  Product part = product;
  part.depth = std::min(most, product.depth - first);
  part.a.values += first;
  part.b.values += panel_step_bytes + first * panel_rows;
  part.adds = product.adds || first > 0;
  return part;
}

// A step is as large as a float.
void ask_for_share_of_b(const Product& columns, int64_t share, int64_t shares, Lookahead& ahead) {
  const int64_t lines = columns.depth / step_bytes;
  const int64_t first = lines * share / shares;
  const int64_t end = lines * (share + 1) / shares;
  const Factor panels{.data = reinterpret_cast<const float*>(columns.b.values + first * panel_step_bytes),
                      .row_stride = panel_rows * columns.b.row_bytes / step_bytes,
                      .column_stride = 1};
  ahead.add(panels, divide_up(columns.columns, panel_rows), (end - first) * panel_rows);
}

void ask_for_c(const Product& strip, Lookahead& ahead) {
  ahead.add({.data = strip.c, .row_stride = strip.c_stride, .column_stride = 1}, strip.rows, strip.columns);
}

void multiply_block(const Product& block, const Product& next_block, int zero_point) {
  const Tiles& tiles = tiles_for(block, zero_point);
  Survey survey;
  survey.zero_point = zero_point;
  tiles.survey_a(block, survey);

  const int64_t width = tiles.columns;
  const int64_t strips = divide_up(block.rows, strip_rows);
  for (int64_t n = 0; n < block.columns; n += width) {
    const Product columns = block.with_columns(n, width);
    const bool is_last = n + width >= block.columns;
    const Product next_columns =
        is_last ? next_block.with_columns(0, width) : block.with_columns(n + width, width);
    if (tiles.survey_b != nullptr) tiles.survey_b(columns, survey);
    for (int64_t i = 0; i < strips; ++i) {
      const Product strip = columns.with_rows(i * strip_rows, strip_rows);
      Lookahead ahead;
      ask_for_share_of_b(next_columns, i, strips, ahead);
      ask_for_c(i + 1 < strips ? columns.with_rows((i + 1) * strip_rows, strip_rows)
                               : next_columns.with_rows(0, strip_rows),
                ahead);
      ahead.spread_over(divide_up(strip.rows, tiles.rows) * strip.depth / step_bytes);
      tiles.multiply(strip, i * strip_rows, survey, ahead);
    }
  }
}

}  // namespace

void multiply(const Product& product) {
  const int zero_point = std::to_integer<int>(*product.b.values);
  const int64_t depth = even_part(product.depth, deepest_block, ir::rotation_block);
  const int64_t most_rows = std::min(most_block_rows, most_bytes_of_a / depth / strip_rows * strip_rows);
  const int64_t rows = even_part(product.rows, most_rows, strip_rows);
  for (int64_t k = 0; k < product.depth; k += depth) {
    const Product part = part_of_depth(product, k, depth);
    for (int64_t m = 0; m < product.rows; m += rows) {
      const bool is_last = m + rows >= product.rows;
      const Product next =
          is_last ? part_of_depth(product, k + depth, depth) : part.with_rows(m + rows, rows);
      multiply_block(part.with_rows(m, rows), next, zero_point);
    }
  }
}

}  // namespace graft::cpu::int8
