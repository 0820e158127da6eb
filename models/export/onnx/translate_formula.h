#pragma once

#include "models/export/onnx/read_elements.h"

namespace graft::to_onnx {

/// The formula at every iteration. A number is f32, a comparison is boolean, and other integers are int64.
Spread translate_formula(const Formula& formula, Reads& reads);
/// The same in this type, which a number takes without passing through f32.
Spread translate_formula_as(Type type, const Formula& formula, Reads& reads);

}  // namespace graft::to_onnx
