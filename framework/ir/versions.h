#pragma once

#include <unordered_map>
#include <vector>

#include "framework/ir/code.h"

namespace graft::ir {

/// What a node holds between one write and the next.
struct Version {
  NodeId node = NodeId::none;
  /// The write that made it. Writes to all nodes are counted together, from 1, so a later write has a higher
  /// number. 0 stands for what the node held when the walk began.
  int64_t write = 0;

  bool operator==(const Version&) const = default;
};

/// Follows the writes while a pass walks forward through code. A pass that learns a fact, such as "y is a
/// copy of x", keeps the versions of x and y with it. The fact holds for as long as they are current.
class Versions {
 public:
  Version current(NodeId node) const;
  /// Of the assignment's target and of all that it reads.
  std::vector<Version> current(const Assignment& assignment) const;
  bool are_current(const std::vector<Version>& versions) const;

  /// Gives the node's new version.
  Version note_write(NodeId node);
  /// Notes each write in the statement and its body. What a callee writes is not among them.
  void note_writes(const Statement& statement);

 private:
  std::unordered_map<NodeId, int64_t> last_writes_;
  int64_t writes_ = 0;
};

}  // namespace graft::ir
