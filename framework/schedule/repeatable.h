#pragma once

#include <cstddef>
#include <unordered_set>
#include <vector>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"

namespace graft::scheduler {

/// Tells which values of code without blocks would come out the same if their statements ran again later.
class Repeatable {
 public:
  /// Only values that are finished by the position `turn` count.
  Repeatable(const ir::Code& code, const ir::Uses& uses, const ir::Nodes& nodes, size_t turn);

  /// Whether all that writes the node may run again, anywhere between the turn and the position `later`.
  bool can_recompute(ir::NodeId node, size_t later) const;

 private:
  /// Whether anything may write the node after the first position, up to the second.
  bool changes_between(ir::NodeId node, size_t after, size_t until) const;
  /// Whether the statement can run again, at the later position, for the sake of this node.
  bool can_repeat(size_t position, ir::NodeId node, size_t later) const;

  const ir::Code& code_;
  const ir::Uses& uses_;
  const ir::Nodes& nodes_;
  size_t turn_;
  std::unordered_set<ir::NodeId> reached_by_calls_;
};

/// The positions of the statements that write the node.
std::vector<size_t> writers_of(ir::NodeId node, const ir::Uses& uses);

/// What the statement reads and does not write itself.
std::vector<ir::NodeId> operands_of(const ir::Statement& statement);

}  // namespace graft::scheduler
