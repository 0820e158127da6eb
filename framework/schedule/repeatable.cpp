#include "framework/schedule/repeatable.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "framework/ir/liveness.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A value with more readers, such as a mask, serves many layers, and would tie them into one segment.
constexpr int64_t most_forward_reads = 12;

}  // namespace

Repeatable::Repeatable(const Code& code, const Uses& uses, const Nodes& nodes, size_t turn)
    : code_(code), uses_(uses), nodes_(nodes), turn_(turn), reached_by_calls_(nodes_that_calls_reach(code)) {}

bool Repeatable::changes_between(NodeId node, size_t after, size_t until) const {
  const Storage storage = nodes_[node].storage;
  if (storage == Storage::input || storage == Storage::constant) return false;
  if (reached_by_calls_.contains(node)) return true;
  const std::span<const Use> uses = uses_.of(node);
  const auto first = std::ranges::upper_bound(uses, after, {}, &Use::position);
  const auto last = std::ranges::upper_bound(uses, until, {}, &Use::position);
  return std::any_of(first, last, [](const Use& use) { return use.writes || use.statement->as<Call>(); });
}

bool Repeatable::can_repeat(size_t position, NodeId node, size_t later) const {
  const Statement& statement = code_[position];
  if (statement.as<Assignment>() == nullptr && statement.as<Section>() == nullptr) return false;
  bool can = true;
  for_each_write(statement, [&](NodeId written) {
    if (written == node) return;
    can &= nodes_[written].storage == Storage::temporary && writers_of(written, uses_).size() == 1;
  });
  for (const NodeId operand : operands_of(statement)) can &= !changes_between(operand, position, later);
  return can;
}

bool Repeatable::can_recompute(NodeId node, size_t later) const {
  if (nodes_[node].storage != Storage::temporary || changes_between(node, turn_, code_.size())) return false;
  int64_t forward_reads = 0;
  size_t last_reader = code_.size();
  for (const Use& use : uses_.of(node)) {
    if (use.statement->as<Call>() != nullptr) return false;
    if (use.writes || use.position > turn_ || use.position == last_reader) continue;
    last_reader = use.position;
    ++forward_reads;
  }
  const auto can_repeat_it = [&](size_t position) { return can_repeat(position, node, later); };
  return forward_reads <= most_forward_reads && std::ranges::all_of(writers_of(node, uses_), can_repeat_it);
}

std::vector<size_t> writers_of(NodeId node, const Uses& uses) {
  std::vector<size_t> positions;
  for (const Use& use : uses.of(node)) {
    if (use.writes && (positions.empty() || positions.back() != use.position))
      positions.push_back(use.position);
  }
  return positions;
}

std::vector<NodeId> operands_of(const Statement& statement) {
  std::vector<NodeId> operands;
  iter(statement, [&](const NodeId& node) { operands.push_back(node); });
  for_each_write(statement, [&](NodeId written) { std::erase(operands, written); });
  return operands;
}

}  // namespace graft::scheduler
