#pragma once

#include "models/export/onnx/variables.h"

namespace graft::to_onnx {

/// Throws, naming the operator and its line, if the tensor's own forward code has no translation.
void require_exportable(const detail::GraphState& state, TensorId id, bool allow_random);

/// Gathered code, without the statements on tensors that nothing reads, such as what is saved for backprop.
detail::Steps without_unread(const detail::Steps& steps, std::set<TensorId> outputs);

void translate(Context& context, const detail::Steps& steps);
void translate(Context& context, const detail::Assign& assign);
void translate(Context& context, const detail::LoopStep& loop);

/// Whether the tensor holds a scan's carry at every step. Only backprop needs more than the latest.
bool is_history(const detail::GraphState& state, TensorId id);

}  // namespace graft::to_onnx
