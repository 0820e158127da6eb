// Puts a gap after each of a matmul's very long rows. Those of a vocabulary of 49,152 lie 3 x 64 kB apart, so
// the same column of each falls into the same set of every cache. Those of 50,257 start within cache lines.
//
//   logits[49152 * m + n] =+ x[m, k] * w[n, k]       =>      logits[49168 * m + n] =+ x[m, k] * w[n, k]
//   peak[m] =max logits[49152 * m + n]                       peak[m] =max logits[49168 * m + n]
//
// Needs: recognised matmuls. Nothing reads the gaps, so it does not matter that a matmul's reset leaves them.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "framework/compile/rows/chunk_sizes.h"
#include "framework/compile/rows/row_axis.h"
#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/ir/uses.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// The temporaries that a matmul has as its A or C, with the length of their rows. A hidden layer is left
// alone, since only a value without gaps can stay in a slice's memory.
std::map<NodeId, int64_t> find_long_rows(const Program& program, const compile::ChunkSizes& sizes) {
  std::map<NodeId, int64_t> found;
  iter(program.code, [&](const Assignment& assignment) {
    const std::optional<Matmul> matmul = as_matmul(assignment);
    if (!matmul || matmul->is_batched()) return;
    for (const Matrix* matrix : {&matmul->a, &matmul->c}) {
      const int64_t length = matrix->columns;
      if (matrix->row_stride != length) continue;
      const bool is_temporary = program.nodes[matrix->access.node].storage == Storage::temporary;
      const bool is_long = sizes.is_wide(length, std::min(matmul->n.extent, matmul->k.extent));
      if (is_temporary && is_long && cost::transposed_row_stride(length) != length)
        found.emplace(matrix->access.node, length);
    }
  });
  return found;
}

// Drops the nodes that something sees otherwise than as such rows. Gives the assignments that name any.
std::vector<Assignment*> keep_plain_rows(std::map<NodeId, int64_t>& lengths, Program& program) {
  std::vector<Assignment*> users;
  const auto on_assignment = [&](Assignment& assignment) {
    iter(assignment, [&](const Access& access) {
      const auto found = lengths.find(access.node);
      if (found == lengths.end()) return;
      if (users.empty() || users.back() != &assignment) users.push_back(&assignment);
      const compile::RowAxis any_row{.stride = found->second, .extent = 1};
      const bool has_free_form = assignment.engine == Engine::vector || assignment.engine == Engine::matmul;
      if (!has_free_form || !stays_in_first_row(access, any_row, assignment.space, program.nodes))
        lengths.erase(found);
    });
  };
  const auto drop = [&](const NodeId& node) { lengths.erase(node); };
  map(program.code, Match{on_assignment, [&](Call& call) { iter(call, drop); },
                          [&](Function& function) { iter(function, drop); },
                          [&](Exchange& exchange) { iter(exchange, drop); }});
  return users;
}

}  // namespace

void pad_long_rows(Program& program, const Options& options) {
  std::map<NodeId, int64_t> lengths = find_long_rows(program, options.chunks);
  if (lengths.empty()) return;
  const std::vector<Assignment*> users = keep_plain_rows(lengths, program);

  for (const auto& [node, length] : lengths) {
    const compile::RowAxis columns{.stride = 1, .extent = length};
    const NodeId padded = add_resized(program.nodes, node, columns, cost::transposed_row_stride(length), "");
    for (Assignment* user : users) {
      if (!mentions(*user, node)) continue;
      flatten_accesses(*user, program.nodes);
      map(*user, [&](Access& access) {
        if (access.node == node) move_to_resized(access, columns, padded, program.nodes);
      });
    }
  }
}

}  // namespace graft::scheduler
