#pragma once

#include <string>

#include "framework/tensor/detail/state.h"
#include "models/export/onnx.h"

namespace graft::to_onnx {

/// Throws "dropout (net.cpp:21) cannot be exported to ONNX: it ...", for the operator that made the tensor.
[[noreturn]] void refuse_export(const detail::GraphState& state, detail::TensorId id,
                                const std::string& fault);

/// Refuses if the tensor's own forward code does what an ONNX graph cannot, such as updating state.
void require_exportable(const detail::GraphState& state, detail::TensorId id, const OnnxOptions& options);

}  // namespace graft::to_onnx
