#pragma once

#include "framework/ir/code.h"
#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// A routine's IR for one binding of its sizes.
struct Lowered {
  ir::Program program;
  std::map<std::pair<TensorId, Field>, ir::NodeId> nodes;
};

/// Gives every size its value and every statement its projections. Lazy code in the result refers to the
/// arguments until it is forced. Throws what only the sizes can show: a mismatch, or colliding indices.
Lowered lower(const GraphState& state, const Gathered& gathered, const SizeValues& sizes);

}  // namespace graft::detail
