#include "framework/cpu/matmul/matmul_tasks.h"

#include <algorithm>
#include <cmath>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/ir/matmul.h"

namespace graft::cpu {
namespace {

// The widest tile that the kernels keep in registers. Blocks of whole tiles run fastest.
constexpr int64_t register_tile_rows = 6;
constexpr int64_t register_tile_columns = 64;
// A block's last tile may have so few rows, which still about fill the core's arithmetic units.
constexpr int64_t fewest_tile_rows = 2;

// Equal panels of about this width, in whole tiles or, if they are narrower than that, in whole cache lines.
int64_t even_panel_columns(int64_t columns, int64_t wanted) {
  const int64_t unit = 2 * wanted > register_tile_columns ? register_tile_columns : floats_in_line;
  const int64_t units = divide_up(columns, unit);
  const int64_t panels = std::clamp<int64_t>((columns + wanted / 2) / wanted, 1, units);
  return divide_up(units, panels) * unit;
}

// `count` parts of this length from part `first` on, as far as the axis goes.
runtime::Slice parts_of_axis(int64_t extent, int64_t length, int64_t first, int64_t count) {
  return {.begin = first * length, .count = std::min(count * length, extent - first * length)};
}

}  // namespace

MatmulSizes matmul_sizes(const ir::Assignment& assignment) {
  const ir::Matmul matmul = ir::as_matmul(assignment).value();
  MatmulSizes sizes{.rows = matmul.m.extent, .columns = matmul.n.extent, .depth = matmul.k.extent};
  for (size_t axis = 0; axis < matmul.batch_axes; ++axis) sizes.matrices *= assignment.space[axis];
  return sizes;
}

MatmulTasks::MatmulTasks(const MatmulSizes& sizes, int threads) : sizes_(sizes) {
  // With this many tasks for each thread, one more or less hardly matters.
  constexpr int64_t enough_tasks = 8;
  const int64_t share = divide_up(sizes.matrices * sizes.rows * sizes.columns, threads);
  const auto square_side = static_cast<int64_t>(std::sqrt(static_cast<double>(share)));
  const bool gets_whole_columns = sizes.rows <= square_side;
  const bool has_enough_columns = share / sizes.rows >= enough_tasks * floats_in_line;
  if (gets_whole_columns && (has_enough_columns || sizes.rows < 2 * register_tile_rows)) {
    strip_rows_ = sizes.rows;
    panel_columns_ = floats_in_line;
  } else {
    strip_rows_ = fewest_tile_rows;
    panel_columns_ = even_panel_columns(sizes.columns, std::max(square_side, share / sizes.rows));
  }
  strips_ = divide_up(sizes.rows, strip_rows_);
  panels_ = divide_up(sizes.columns, panel_columns_);
}

MatmulBlock MatmulTasks::take_block(runtime::Slice& tasks) const {
  const int64_t strip = tasks.begin % strips_;
  const int64_t panel = tasks.begin / strips_ % panels_;
  const int64_t matrix = tasks.begin / strips_ / panels_;

  // A block spans several panels only if it has all their strips, and likewise several matrices.
  const int64_t strips = std::min(strips_ - strip, tasks.count);
  const int64_t panels = strips < strips_ ? 1 : std::min(panels_ - panel, tasks.count / strips_);
  const int64_t in_each = strips * panels;
  const int64_t matrices = in_each < strips_ * panels_ ? 1 : tasks.count / in_each;
  tasks.begin += matrices * in_each;
  tasks.count -= matrices * in_each;
  return {.matrices = {.begin = matrix, .count = matrices},
          .rows = parts_of_axis(sizes_.rows, strip_rows_, strip, strips),
          .columns = parts_of_axis(sizes_.columns, panel_columns_, panel, panels)};
}

}  // namespace graft::cpu
