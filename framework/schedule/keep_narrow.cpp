// In the narrow precisions, large values wait for backprop as bf16. That takes two steps.
//
//   h =+ w * x                 h =+ w * x                         h =+ w * x
//   a = gelu(h)                a = gelu(h)                        h.bf16 = h
//   ...                =>      ...                        =>      a = gelu(h)
//   v.grad =+ g * a            h.bf16 = h                         ...
//                              a.again = gelu(h.bf16)             a.again = gelu(h.bf16)
//                              v.grad =+ g * a.again              v.grad =+ g * a.again
//
// The first, `round_waiting_values`, says what backprop computes, and never asks how much memory there is.
// The second, `narrow_early`, changes no result. Between them, `recompute` may drop h for the sake of a
// memory limit, and h.bf16 is then rounded from its copy. So a limit changes no bit.
//
// Needs: for the first step, flat code whose products are not matmuls yet. For the second, `embed`'s blocks.

#include <algorithm>
#include <iterator>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/liveness.h"
#include "framework/ir/uses.h"
#include "framework/schedule/choose_rounded.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/waiting_values.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// `added` has the statements that are to come before each of the code's.
void insert_before_each(Code& code, std::vector<Code> added) {
  for (size_t position = 0; position < code.size(); ++position)
    added[position].push_back(std::move(code[position]));
  code.clear();
  for (Code& statements : added) std::ranges::move(statements, std::back_inserter(code));
}

void read_rounded_copies(Program& program) {
  Code& code = program.code;
  Nodes& nodes = program.nodes;
  const Uses uses(code);
  const WaitingValues waiting = find_waiting_values(code, uses, nodes);
  if (waiting.nodes.empty()) return;

  std::vector<Code> roundings(code.size());
  for (const NodeId node : choose_rounded(program, uses, waiting)) {
    const NodeId rounded = add_temporary(nodes, node, ".bf16", nodes[node].dims);
    nodes[rounded].type = ElementType::bf16;
    roundings[waiting.wanted_at[node]].emplace_back(copy(nodes, rounded, node, nodes[node].origin.where));
    for (const Use& use : uses.of(node)) {
      if (use.position <= waiting.turn) continue;
      map(code[use.position], [&](NodeId& each) {
        if (each == node) each = rounded;
      });
    }
  }
  insert_before_each(code, std::move(roundings));
}

// Whether the statement makes a narrow temporary of a wide one that waits for nothing else.
bool is_late_narrowing(const Statement& statement, const Nodes& nodes, const Uses& uses, size_t turn) {
  const auto* copy = statement.as<Assignment>();
  if (copy == nullptr || !copy->value.is_load() || has_lookups(*copy)) return false;
  const NodeId narrow = copy->target.node;
  const NodeId wide = copy->value.access.node;
  const bool are_temporaries =
      nodes[narrow].storage == Storage::temporary && nodes[wide].storage == Storage::temporary;
  if (!are_temporaries || nodes[narrow].bytes() >= nodes[wide].bytes() || !uses.is_written(wide))
    return false;
  const std::span<const Use> all = uses.of(wide);
  const bool waits_for_it = all.back().statement == &statement && all[all.size() - 2].position <= turn;
  return waits_for_it && uses.of(narrow).front().statement == &statement;
}

bool may_keep_narrow(const Program& program, const Options& options) {
  return options.precision != Precision::f32 && may_be_worth_shrinking(program.nodes, options);
}

}  // namespace

void round_waiting_values(Program& program, const Options& options) {
  if (!may_keep_narrow(program, options)) return;
  const int64_t waiting_bytes = find_waiting_values(program.code, Uses(program.code), program.nodes).bytes;
  if (!is_worth_shrinking(waiting_bytes, program.nodes, options)) return;

  // First, so that the copies are made from rounded values, and keep no exact ones waiting.
  Options without_limit = options;
  without_limit.bytes_to_save = 0;
  recompute(program, without_limit);
  compile::flatten(program);
  read_rounded_copies(program);
}

void narrow_early(Program& program, const Options& options) {
  if (!may_keep_narrow(program, options)) return;
  Code& code = program.code;
  const Uses uses(code);
  const size_t turn = find_waiting_values(code, uses, program.nodes).turn;
  const std::unordered_set<NodeId> reached = nodes_that_calls_reach(code);

  std::vector<Code> moved(code.size());
  for (size_t position = turn + 1; position < code.size(); ++position) {
    auto* const block = code[position].as<Block>();
    if (block == nullptr) continue;
    Code staying;
    for (Statement& statement : block->body) {
      const bool moves = is_late_narrowing(statement, program.nodes, uses, turn) &&
                         !any_part(statement, [&](const NodeId& node) { return reached.contains(node); });
      if (!moves) {
        staying.push_back(std::move(statement));
        continue;
      }
      const size_t after_write = uses.last_write(statement.as<Assignment>()->value.access.node)->position + 1;
      moved[after_write].emplace_back(Block{.name = "narrow", .body = {std::move(statement)}});
    }
    block->body = std::move(staying);
  }
  insert_before_each(code, std::move(moved));
  std::erase_if(code, [](const Statement& each) {
    return each.as<Block>() != nullptr && each.as<Block>()->body.empty();
  });
}

}  // namespace graft::scheduler
