#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

#include "framework/compile/attention/sequence.h"
#include "framework/ir/code.h"

namespace graft::compile {

/// The forward statements of an attention, or those of its backprop, lie no further apart than this. A limit
/// keeps the time to compile linear.
inline constexpr size_t longest_gap_in_attention = 64;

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
