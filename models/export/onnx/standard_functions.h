#pragma once

#include <optional>

#include "models/export/onnx/context.h"

namespace graft::to_onnx {

/// The whole of an operator's result, if the operator says that it computes a `StandardFunction`.
std::optional<Value> translate_standard_function(Context& context, TensorId result);

}  // namespace graft::to_onnx
