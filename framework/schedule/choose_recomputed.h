#pragma once

#include <cstddef>

#include "framework/ir/code.h"
#include "framework/ir/uses.h"
#include "framework/schedule/pipeline.h"

namespace graft::scheduler {

/// The values that are not kept from the forward code until backprop.
struct Recomputed {
  /// Statements after this position read copies.
  size_t turn = 0;
  ir::PerNode<bool> nodes;  ///< May be empty if there are none.
};

/// For code without blocks, and its uses. The statements that write the chosen nodes, run again just before
/// the first later read, give the same values.
Recomputed choose_recomputed(const ir::Code& code, const ir::Uses& uses, const ir::Nodes& nodes,
                             const Options& options);

}  // namespace graft::scheduler
