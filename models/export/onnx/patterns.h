#pragma once

#include "models/export/onnx/space.h"

// Reductions that ONNX has a node for. They are recognised by their projections, whoever wrote them. Each
// function gives what the statement's iterations contribute to its target, or nothing if it has another form.

namespace graft::to_onnx {

/// Conv, ConvTranspose, MaxPool or AveragePool, over the whole target. The statement has its unit iterators.
std::optional<Value> match_windows(Context& context, const Statement& statement);

/// MatMul, over the target's iterators.
std::optional<Spread> match_matmul(const Space& space);

}  // namespace graft::to_onnx
