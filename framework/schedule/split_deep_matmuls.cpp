// Cuts the depth of a matmul whose result is too small to share among the threads. The parts become a batch
// axis, and a vector statement adds them up in order.
//
//   y[m, n] += x[k, m] * g[k, n]      =>      y.parts[m, p, n] =+ x[4096 * p + k, m] * g[4096 * p + k, n]
//   for m < 8, n < 16, k < 8192               y[m, n] += y.parts[m, p, n]
//
// The gradient of a small weight is cut into many thin parts, which lie as y.parts[p, m, n]. Its depth is the
// batch, so each part then goes with the slice of rows that has just made its operands.
//
// Needs: recognised matmuls.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/transform.h"
#include "framework/schedule/cut_into_blocks.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Which iterator the threads share as they add the parts up.
enum class SharedBy : uint8_t { rows, parts };

void split_depth(Assignment matmul, int64_t parts, SharedBy shared_by, Nodes& nodes, Code& out) {
  // The iterators once the depth is cut in two. Any batch axes come before them.
  const size_t part = matmul.space.size() - 1;
  const size_t depth = part + 1;
  std::optional<Assignment> rest = cut_into_blocks(matmul, part, matmul.space[part] / parts);

  std::vector<size_t> layout = iterators_where(matmul, [&](size_t i) { return i != depth; });
  const auto first_after_parts = layout.begin() + (shared_by == SharedBy::rows ? std::ssize(layout) - 2 : 0);
  std::rotate(first_after_parts, layout.end() - 1, layout.end());
  const Access terms = add_dense_temporary(nodes, matmul.target.node, ".parts", matmul.space, layout);
  Assignment sum = matmul;
  sum.value = load(terms);
  sum.engine = Engine::vector;
  reorder_iterators(sum, layout);

  matmul.target = terms;
  matmul.reset = true;
  std::vector<size_t> order = iterators_where(matmul, [&](size_t i) { return i != part; });
  order.insert(order.begin(), part);
  reorder_iterators(matmul, order);

  out.emplace_back(std::move(matmul));
  out.emplace_back(std::move(sum));
  if (rest) out.emplace_back(std::move(*rest));
}

}  // namespace

void split_deep_matmuls(Program& program, const Machine& machine) {
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (const int64_t thin_parts = cost::depth_parts_for_slices(assignment, machine); thin_parts > 1) {
      split_depth(std::move(assignment), thin_parts, SharedBy::parts, program.nodes, out);
    } else if (const int64_t parts = cost::depth_parts(assignment, machine); parts > 1) {
      split_depth(std::move(assignment), parts, SharedBy::rows, program.nodes, out);
    } else {
      out.emplace_back(std::move(assignment));
    }
  });
}

}  // namespace graft::scheduler
