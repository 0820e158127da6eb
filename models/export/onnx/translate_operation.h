#pragma once

#include <vector>

#include "models/export/onnx/space.h"

namespace graft::to_onnx {

/// One scalar operation that is no leaf, on f32 or on int64. A comparison gives a boolean. Refuses, naming
/// the operation and its operator, if there is neither a node nor a formula for it.
Spread translate_operation(const Space& space, ir::Op op, std::vector<Spread> args, Type type);

}  // namespace graft::to_onnx
