#include "framework/compile/attention/sequence.h"

#include <algorithm>

namespace graft::compile {

bool Sequence::owns(ir::NodeId node) const {
  const auto is_own = [&](const ir::Use& use) { return code[use.position].as<ir::Assignment>() != nullptr; };
  return nodes[node].storage == ir::Storage::temporary && std::ranges::all_of(uses.of(node), is_own) &&
         is_only_here(node);
}

bool Sequence::changes(ir::NodeId node, size_t first, size_t last) const {
  const auto may_write = [&](const ir::Use& use) {
    return first < use.position && use.position <= last && (use.writes || use.access == nullptr);
  };
  return std::ranges::any_of(uses.of(node), may_write) || can_calls_write(node);
}

}  // namespace graft::compile
