#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"
#include "framework/schedule/pipeline.h"

namespace graft::scheduler {

/// The temporaries that the forward code leaves for backprop.
struct WaitingValues {
  static constexpr size_t never = std::numeric_limits<size_t>::max();

  /// The position of the statement at which most memory is in use, usually the loss.
  size_t turn = 0;
  /// Those that are used both up to the turn and after it.
  std::vector<ir::NodeId> nodes;
  int64_t bytes = 0;
  /// For each of those, its first use after the turn. `never` for all other nodes.
  ir::PerNode<size_t> wanted_at;

  /// Whether the value is so much smaller than the mean of them that it is not worth shrinking.
  bool is_small(const ir::Node& value) const;
};

WaitingValues find_waiting_values(const ir::Code& code, const ir::Uses& uses, const ir::Nodes& nodes);

/// Whether it pays to shrink so many waiting bytes, even where memory is not short.
bool is_worth_shrinking(int64_t bytes, const ir::Nodes& nodes, const Options& options);
/// Whether it would if all temporaries waited. This needs no look at the code.
bool may_be_worth_shrinking(const ir::Nodes& nodes, const Options& options);

}  // namespace graft::scheduler
