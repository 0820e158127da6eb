#include "framework/ir/uses.h"

#include <algorithm>
#include <numeric>

#include "framework/ir/assignment.h"

namespace graft::ir {
namespace {

struct NodeUse {
  NodeId node = NodeId::none;
  Use use;
};

void append_uses(const Statement& statement, size_t position, std::vector<NodeUse>& all) {
  if (const auto* assignment = statement.as<Assignment>()) {
    for_each_read(*assignment, [&](const Access& read) {
      all.push_back({read.node, {.position = position, .statement = &statement, .access = &read}});
    });
    const Access& target = assignment->target;
    all.push_back(
        {target.node, {.position = position, .writes = true, .statement = &statement, .access = &target}});
    return;
  }

  const NodeId written = node_written_by(statement);
  const auto add_whole = [&](const NodeId& node) {
    if (node != NodeId::none)
      all.push_back({node, {.position = position, .writes = node == written, .statement = &statement}});
  };
  const auto add_child = [&]<class Child>(const Child& child) {
    if constexpr (Is<Child, Code>) {
      for (const Statement& inner : child) append_uses(inner, position, all);
    } else {
      iter(child, add_whole);
    }
  };
  std::visit([&](const auto& kind) { for_each_child(kind, add_child); }, statement);
}

}  // namespace

// A counting sort by node. A list for each node would take thousands of allocations.
Uses::Uses(const Code& code) {
  std::vector<NodeUse> all;
  for (size_t position = 0; position < code.size(); ++position) append_uses(code[position], position, all);
  if (all.empty()) return;

  const auto highest = static_cast<size_t>(std::ranges::max(all, {}, &NodeUse::node).node);
  starts_.resize(highest + 2);
  for (const NodeUse& each : all) {
    if (starts_[static_cast<size_t>(each.node) + 1]++ == 0) nodes_.push_back(each.node);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  std::vector<size_t> next = starts_;
  uses_.resize(all.size());
  for (const NodeUse& each : all) uses_[next[static_cast<size_t>(each.node)]++] = each.use;
}

std::span<const Use> Uses::of(NodeId node) const {
  const auto number = static_cast<size_t>(node);
  if (node == NodeId::none || number + 1 >= starts_.size()) return {};
  return std::span(uses_).subspan(starts_[number], starts_[number + 1] - starts_[number]);
}

const Use* Uses::last_write(NodeId node) const {
  const std::span<const Use> uses = of(node);
  const auto last = std::find_if(uses.rbegin(), uses.rend(), [](const Use& use) { return use.writes; });
  return last == uses.rend() ? nullptr : &*last;
}

NodeId node_written_by(const Statement& statement) {
  if (const auto* assignment = statement.as<Assignment>()) return assignment->target.node;
  if (const auto* exchange = statement.as<Exchange>()) return exchange->buffer;
  if (const auto* loop = statement.as<Loop>()) return loop->counter;
  return NodeId::none;
}

}  // namespace graft::ir
