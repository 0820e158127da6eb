#pragma once

#include <span>
#include <vector>

#include "framework/ir/visit.h"

/// Where code names a node. Before lifting, a call also reaches whatever its function captures, which the
/// call does not name: a pass that moves code past one asks `contains<Call>` too.
namespace graft::ir {

/// One place that names a node.
struct Use {
  /// The index of the statement that holds it, at whatever depth, in the code that was analysed.
  size_t position = 0;
  /// Whether it is an assignment's target, an exchange's buffer or a loop's counter.
  bool writes = false;
  /// The innermost statement that names it.
  const Statement* statement = nullptr;
  /// Null outside assignments, where a node is named as a whole: in a call, an exchange or a condition.
  const Access* access = nullptr;
};

/// All uses of each node in a piece of code. If that code changes, only the pointers in a `Use` go bad.
class Uses {
 public:
  Uses() = default;
  explicit Uses(const Code& code);

  /// In the order of the code. An assignment's reads come before its write.
  std::span<const Use> of(NodeId node) const;
  size_t count(NodeId node) const { return of(node).size(); }
  bool names(NodeId node) const { return count(node) > 0; }
  /// Null if there is none.
  const Use* last_write(NodeId node) const;
  bool is_written(NodeId node) const { return last_write(node) != nullptr; }

  /// All that the code names, in order of first use.
  const std::vector<NodeId>& nodes() const { return nodes_; }

 private:
  /// Node by node. Those of node n lie from `starts_[n]` up to `starts_[n + 1]`.
  std::vector<Use> uses_;
  std::vector<size_t> starts_;
  std::vector<NodeId> nodes_;
};

/// Whether the part names the node anywhere. For many such questions about one piece of code, make `Uses`.
template <class Part>
bool mentions(const Part& part, NodeId node) {
  return any_part(part, [&](const NodeId& each) { return each == node; });
}

/// The node that the statement itself writes, leaving out its body and what a callee does. It may be none.
NodeId node_written_by(const Statement& statement);

/// Calls `f(node)` for what each statement in the part writes.
template <class Part, class F>
void for_each_write(const Part& part, const F& f) {
  iter(part, [&](const Statement& statement) {
    const NodeId node = node_written_by(statement);
    if (node != NodeId::none) f(node);
  });
}

}  // namespace graft::ir
