#pragma once

#include "framework/base/precision.h"
#include "framework/compile/rows/padded_rows.h"
#include "framework/ir/code.h"
#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// A parameter that the code only reads, as it was when the code was lowered.
struct ReadWeight {
  ir::NodeId node = ir::NodeId::none;
  bool is_frozen = false;
  std::shared_ptr<NarrowValues> narrow;  ///< Null if it was held as f32.
};

/// A routine's IR for one binding of its sizes.
struct Lowered {
  ir::Program program;
  std::map<std::pair<TensorId, Field>, ir::NodeId> nodes;
  std::map<TensorId, ReadWeight> weights;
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

/// Whether the code still suits its weights: none has been widened and, where the precision makes that count,
/// none frozen or unfrozen.
bool is_current(const GraphState& state, const Lowered& lowered, Precision precision);

}  // namespace graft::detail
