#include <optional>
#include <set>

#include "framework/ir/assignment.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// B as a dense [k, n] matrix, if it lies the other way round and is the same in every iteration.
std::optional<Assignment> transposed_operand(Assignment& matmul, const std::set<NodeId>& changing,
                                             Nodes& nodes) {
  if (matmul.engine != Engine::matmul || matmul.space.size() != 3) return std::nullopt;
  Access& b = matmul.value.args[0].args[1].access;
  if (address(b).scale(1) == 1 || !address(b).lookups.empty() || changing.contains(b.node))
    return std::nullopt;
  // Rows a multiple of 1 kB apart would compete for the same cache sets.
  const Extents dims{matmul.space[2], matmul.space[1] + (matmul.space[1] % 256 == 0 ? 16 : 0)};
  const Access dense = access(add_temporary(nodes, b.node, ".transposed", dims), dims,
                              {Index::iterator(2), Index::iterator(1)});
  Assignment copy{.space = matmul.space, .target = dense, .value = load(b), .where = matmul.where};
  reorder_iterators(copy, {2, 1});
  b = dense;
  return copy;
}

}  // namespace

void transpose_before_loops(Program& program) {
  Code out;
  for (Statement& statement : program.code) {
    auto* loop = statement.as<Loop>();
    if (loop != nullptr && loop->count >= 4) {
      std::set<NodeId> changing;
      bool knows_all_writes = true;
      iter(loop->body, Match{[&](const Assignment& assignment) { changing.insert(assignment.target.node); },
                             [&](const Exchange& exchange) { changing.insert(exchange.buffer); },
                             [&](const Call& /*call*/) { knows_all_writes = false; }});
      map(loop->body, [&](Assignment& assignment) {
        auto copy = knows_all_writes ? transposed_operand(assignment, changing, program.nodes) : std::nullopt;
        if (copy) out.emplace_back(std::move(*copy));
      });
    }
    out.push_back(std::move(statement));
  }
  program.code = std::move(out);
}

}  // namespace graft::scheduler
