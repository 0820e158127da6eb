#pragma once

#include "framework/compile/rows/padded_rows.h"
#include "framework/ir/code.h"
#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// A routine's IR for one binding of its sizes.
struct Lowered {
  ir::Program program;
  std::map<std::pair<TensorId, Field>, ir::NodeId> nodes;
  /// Sizes that the code reads from inputs of one integer.
  std::vector<std::pair<Size, ir::NodeId>> told_sizes;
  /// Empty unless the code is padded: the sizes as they were rounded up, and what tells the real ones.
  SizeValues padded_sizes;
  compile::RealCounts real_counts;
};

/// Gives every size its value and every statement its projections. Lazy code in the result refers to the
/// arguments until it is forced. Throws what only the sizes can show: a mismatch, or colliding indices.
///
/// Where the code uses one of the `told` sizes as a number, that is no constant, but is given in each run.
Lowered lower(const GraphState& state, const Gathered& gathered, const SizeValues& sizes,
              const Sizes& told = {});

}  // namespace graft::detail
