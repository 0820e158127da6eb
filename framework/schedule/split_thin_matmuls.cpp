#include "framework/ir/assignment.h"
#include "framework/ir/rows.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {

using namespace ir;

void split_thin_matmuls(Program& program, const Machine& machine) {
  constexpr int64_t narrowest = 64;
  map(program.code, [&](Assignment& matmul) {
    if (matmul.engine != Engine::matmul || matmul.space.size() != 3 ||
        max_slices(matmul, program.nodes) >= machine.threads ||
        estimated_microseconds(matmul) < 4 * fork_microseconds) {
      return;
    }
    const int64_t columns = matmul.space[1];
    for (int64_t panels = machine.threads; panels * narrowest <= columns; panels += machine.threads) {
      if (columns % panels != 0) continue;
      split_iterator(matmul, 1, columns / panels);
      reorder_iterators(matmul, {1, 0, 2, 3});
      return;
    }
  });
}

}  // namespace graft::scheduler
