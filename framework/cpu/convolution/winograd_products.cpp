#include "framework/cpu/convolution/winograd_products.h"

#include <algorithm>

#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu::convolution {

Upcoming upcoming_filters(const Filters& filters, Range rows, Range columns) {
  if (rows.count == 0 || columns.count == 0) return {};
  const bool lies_by_rows = filters.column_stride == filter_taps;
  return {.first = {.data = filters.at(rows.begin, columns.begin),
                    .row_stride = lies_by_rows ? filters.row_stride : filters.column_stride,
                    .column_stride = 1},
          .rows = lies_by_rows ? rows.count : columns.count,
          .floats_in_row = (lies_by_rows ? columns.count : rows.count) * filter_taps};
}

Upcoming upcoming_pixels(const TiledImages& images, Range tiles) {
  const auto rows_before = [&](int64_t tile) {
    const int64_t tile_row = divide_up(tile, images.tile_columns);
    const int64_t in_sample = tile_row % images.tile_rows * tile_side + images.padding_top;
    const int64_t rows = tile_row / images.tile_rows * images.height + std::min(in_sample, images.height);
    return std::min(rows, images.samples * images.height);
  };
  const int64_t first_row = rows_before(tiles.begin);
  return {.first = {.data = images.data + first_row * images.row_stride(),
                    .row_stride = images.channels,
                    .column_stride = 1},
          .rows = (rows_before(tiles.end()) - first_row) * images.width,
          .floats_in_row = images.channels};
}

void multiply_points(const PointProducts& products) {
  const GemmKernels& kernels = gemm_kernels();
  const Factor a{.data = products.a.data, .row_stride = products.a.row_stride, .column_stride = 1};
  Gemm gemm{.rows = products.rows,
            .columns = products.columns,
            .depth = products.depth,
            .a = products.transposes_a ? a.transposed() : a,
            .b = {.data = products.b.data, .row_stride = products.b.row_stride, .column_stride = 1},
            .c = products.c.data,
            .c_stride = products.c.row_stride,
            .adds = products.adds};
  // At least this many steps of the kernel, whose narrow tiles are the tallest.
  constexpr int64_t tallest_tile = 8;
  const int64_t steps =
      divide_up(gemm.rows, tallest_tile) * divide_up(gemm.columns, kernels.outer_columns) * gemm.depth;

  for (int64_t point = 0; point < points; ++point) {
    const float* const next_a = gemm.a.at(0, 0) + products.a.point_stride;
    Lookahead ahead;
    for (const Upcoming& each : products.upcoming)
      ahead.add_share(each.first, each.rows, each.floats_in_row, point, points);
    if (products.is_a_far) ahead.add({.data = next_a, .column_stride = 1}, 1, products.a.point_stride);
    ahead.spread_over(steps);

    for (int64_t column = 0; column < gemm.columns; column += kernels.outer_columns)
      kernels.outer_panel(gemm.with_columns(column, kernels.outer_columns), ahead);
    gemm.a.data = next_a;
    gemm.b.data = gemm.b.at(0, 0) + products.b.point_stride;
    gemm.c += products.c.point_stride;
  }
}

}  // namespace graft::cpu::convolution
