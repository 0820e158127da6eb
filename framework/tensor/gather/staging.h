#pragma once

#include "framework/tensor/detail/state.h"

/// The statements around an operator that updates state. The operator writes the state's *staged* tensor,
/// which these functions take, so that its own backprop still finds the old value.
///
/// A step that is skipped must leave no trace, so the state also has a copy from before the step.
namespace graft::detail {

/// The staged tensors that the forward code behind the root writes, in order of creation.
std::vector<TensorId> staged_behind(const GraphState& state, TensorId root);

/// Before a forward pass: copies the state, unless an earlier part of the same step has.
Steps save_for_undo(GraphState& state, TensorId staged);
/// At backprop: the next forward pass is a part of the same step, unless `commit_state` comes first.
Steps keep_step_open(GraphState& state, TensorId staged);

/// Before the operator: what it does not write keeps its value.
Steps start_staged(GraphState& state, TensorId staged);
/// After it: the staged value becomes the state's.
Steps apply_staged(GraphState& state, TensorId staged);

}  // namespace graft::detail
