#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"
#include "framework/schedule/pipeline.h"

namespace graft::scheduler {

/// The values that are not kept from the forward code until backprop.
struct Recomputed {
  /// The position of the statement at which most memory is in use, usually the loss. Later ones read copies.
  size_t turn = 0;
  ir::PerNode<bool> nodes;
};

/// Whether the program's temporaries are large enough, or memory short enough, to be worth a closer look.
bool may_recompute(const ir::Nodes& nodes, const Options& options);

/// For code without blocks, and its uses. The statements that write the chosen nodes, run again just before
/// the first later read, give the same values.
Recomputed choose_recomputed(const ir::Code& code, const ir::Uses& uses, const ir::Nodes& nodes,
                             const Options& options);

/// The positions of the statements that write the node.
std::vector<size_t> writers_of(ir::NodeId node, const ir::Uses& uses);

/// What the statement reads and does not write itself.
std::vector<ir::NodeId> operands_of(const ir::Statement& statement);

}  // namespace graft::scheduler
