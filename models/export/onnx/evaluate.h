#pragma once

#include "models/export/onnx/read.h"

namespace graft::to_onnx {

/// The formula at every iteration. A number is f32, a comparison is boolean, and other integers are int64.
Spread evaluate(const Formula& formula, Reads& reads);
/// The same in this type, which a number takes without passing through f32.
Spread evaluate_as(Type type, const Formula& formula, Reads& reads);

/// One scalar operation that is no leaf, on f32 or on int64.
Spread compute(const Space& space, ir::Op op, std::vector<Spread> args, Type type);

}  // namespace graft::to_onnx
