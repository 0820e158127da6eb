#pragma once

#include <cstddef>
#include <functional>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"

namespace graft::compile {

/// One sequence of statements, with what is known of its nodes.
struct Sequence {
  ir::Code& code;
  const ir::Nodes& nodes;
  ir::Uses uses;
  /// Whether the rest of the program never names the node.
  std::function<bool(ir::NodeId)> is_only_here;
  /// Whether some function reaches the node.
  std::function<bool(ir::NodeId)> can_calls_write;

  /// Whether it is a temporary that only this sequence's own assignments name.
  bool owns(ir::NodeId node) const;
  /// Whether the node may change after the statement at `first`, up to the one at `last`.
  bool changes(ir::NodeId node, size_t first, size_t last) const;
};

}  // namespace graft::compile
