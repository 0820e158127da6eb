#include "framework/ir/uses.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::ir {

Uses::Uses(const Code& code) {
  for (size_t position = 0; position < code.size(); ++position) add(code[position], position);
}

std::span<const Use> Uses::of(NodeId node) const {
  const auto found = uses_.find(node);
  if (found == uses_.end()) return {};
  return found->second;
}

const Use* Uses::last_write(NodeId node) const {
  const std::span<const Use> uses = of(node);
  const auto last = std::find_if(uses.rbegin(), uses.rend(), [](const Use& use) { return use.writes; });
  return last == uses.rend() ? nullptr : &*last;
}

void Uses::add(const Statement& statement, size_t position) {
  if (const auto* assignment = statement.as<Assignment>()) {
    for_each_read(*assignment, [&](const Access& read) {
      add(read.node, {.position = position, .statement = &statement, .access = &read});
    });
    const Access& target = assignment->target;
    add(target.node, {.position = position, .writes = true, .statement = &statement, .access = &target});
    return;
  }

  const NodeId written = node_written_by(statement);
  const auto add_whole = [&](const NodeId& node) {
    add(node, {.position = position, .writes = node == written, .statement = &statement});
  };
  const auto add_child = [&]<class Child>(const Child& child) {
    if constexpr (Is<Child, Code>) {
      for (const Statement& inner : child) add(inner, position);
    } else {
      iter(child, add_whole);
    }
  };
  std::visit([&](const auto& kind) { for_each_child(kind, add_child); }, statement);
}

void Uses::add(NodeId node, const Use& use) {
  std::vector<Use>& uses = uses_[node];
  if (uses.empty()) nodes_.push_back(node);
  uses.push_back(use);
}

NodeId node_written_by(const Statement& statement) {
  if (const auto* assignment = statement.as<Assignment>()) return assignment->target.node;
  if (const auto* exchange = statement.as<Exchange>()) return exchange->buffer;
  if (const auto* loop = statement.as<Loop>()) return loop->counter;
  return NodeId::none;
}

}  // namespace graft::ir
