#pragma once

#include "framework/runtime/interpreter.h"
#include "framework/tensor/run/lower.h"

namespace graft::detail {

/// The sizes that the bindings give or imply. Throws unless each input fits its shape under them.
SizeValues infer_sizes(GraphState& state, Bindings bindings);

/// Throws unless the bindings have each input that the lowered code reads.
void require_inputs(const GraphState& state, const Lowered& lowered, Bindings bindings);
/// Throws unless each output is a result of the code, of the size that it is bound to.
void check_outputs(GraphState& state, const Lowered& lowered, const SizeValues& sizes, Bindings bindings);

/// A node whose memory is not the routine's.
struct External {
  ir::NodeId node = ir::NodeId::none;
  void* memory = nullptr;
};

/// The stored tensors' nodes, with the graph's memory.
std::vector<External> stored_nodes(GraphState& state, const Lowered& lowered);

/// The interpreter's memory at the start of a run: stored tensors and bindings, widened.
ir::PerNode<runtime::Values> interpreter_memory(GraphState& state, const Lowered& lowered, Bindings bindings);

}  // namespace graft::detail
