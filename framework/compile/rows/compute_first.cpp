#include "framework/compile/rows/compute_first.h"

#include <cstddef>
#include <set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// Adds the positions of all that leads to the node. False if some of it cannot move.
bool add_movable_writers(NodeId node, const Program& program, const Uses& uses, std::set<size_t>& positions) {
  // Enough for some arithmetic on indices.
  constexpr size_t most_statements = 32;
  bool is_read_already = false;
  for (const Use& use : uses.of(node)) {
    const auto* statement = program.code[use.position].as<Assignment>();
    if (statement == nullptr) return false;
    is_read_already |= !use.writes;
    if (!use.writes) continue;
    if (is_read_already || program.nodes[node].storage != Storage::temporary) return false;
    if (!positions.insert(use.position).second) continue;

    bool can_move = positions.size() <= most_statements;
    for_each_read(*statement, [&](const Access& read) {
      can_move = can_move && add_movable_writers(read.node, program, uses, positions);
    });
    if (!can_move) return false;
  }
  return true;
}

}  // namespace

void compute_first(const std::vector<NodeId>& wanted, Program& program) {
  if (wanted.empty()) return;
  const Uses uses(program.code);
  std::set<size_t> moved;
  for (const NodeId node : wanted) {
    std::set<size_t> positions;
    if (add_movable_writers(node, program, uses, positions)) moved.merge(positions);
  }

  Code out;
  for (const size_t position : moved) out.push_back(std::move(program.code[position]));
  for (size_t position = 0; position < program.code.size(); ++position) {
    if (!moved.contains(position)) out.push_back(std::move(program.code[position]));
  }
  program.code = std::move(out);
}

}  // namespace graft::compile
