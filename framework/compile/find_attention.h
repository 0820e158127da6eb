#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"

namespace graft::compile {

/// The forward statements of an attention, or those of its backprop, lie no further apart than this. A limit
/// keeps the time to compile linear.
inline constexpr size_t longest_gap_in_attention = 64;

/// One sequence of statements, with what is known of its nodes.
struct Sequence {
  ir::Code& code;
  const ir::Nodes& nodes;
  ir::Uses uses;
  /// Whether the rest of the program neither names the node nor has a function that could write it.
  std::function<bool(ir::NodeId)> is_only_here;
  std::function<bool(ir::NodeId)> can_calls_write;

  /// Whether it is a temporary that only this sequence's own assignments name.
  bool owns(ir::NodeId node) const;
  /// Whether the node may change after the statement at `first`, up to the one at `last`.
  bool changes(ir::NodeId node, size_t first, size_t last) const;
};

struct FoundAttention {
  /// All that name a square, forward and backward, by their positions, in the form of ir/attention.h.
  std::map<size_t, ir::Assignment> statements;
  std::set<ir::NodeId> squares;
};

/// Whether the statement could be the first of a softmax over keys: `peak[q] =max s[q, k]`.
bool takes_peaks(const ir::Statement& statement);

/// The attention around such a statement, if there is one.
std::optional<FoundAttention> find_attention(const Sequence& sequence, size_t peaks);

}  // namespace graft::compile
