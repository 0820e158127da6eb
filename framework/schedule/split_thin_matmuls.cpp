// Cuts a matmul with too few rows for the threads into panels of columns. The panels become a batch axis,
// and so the rows that threads share.
//
//   y[m, n] += x[m, k] * w[k, n]      =>      y[m, 256 * p + n] += x[m, k] * w[k, 256 * p + n]
//   for m < 4, n < 512, k < 784               for p < 2, m < 4, n < 256, k < 784
//
// Needs: recognised matmuls.

#include <cstdint>
#include <optional>

#include "framework/ir/assignment.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {

void split_thin_matmuls(ir::Program& program, const Machine& machine) {
  // The iterators once the columns are cut in two.
  enum Iterator : uint8_t { row, panel, column, depth };
  ir::map(program.code, [&](ir::Assignment& matmul) {
    const std::optional<int64_t> columns = cost::panel_columns(matmul, program.nodes, machine);
    if (!columns) return;
    ir::split_iterator(matmul, panel, *columns);
    ir::reorder_iterators(matmul, {panel, row, column, depth});
  });
}

}  // namespace graft::scheduler
