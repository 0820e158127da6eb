#pragma once

#include "framework/base/element_type.h"
#include "models/export/onnx/net.h"

namespace graft::to_onnx {

/// A scalar. To int64, the number is truncated and saturated as it is to i32.
Value typed_number(Net& net, double number, Type type);

/// As Graft assigns: floats become integers truncated and saturated, and NaN becomes 0.
Value cast(Net& net, const Value& value, Type type);

/// What a tensor of a narrow type makes of these f32 or int64, as f32 or int64 again.
Value narrowed(Net& net, const Value& value, ElementType type);

}  // namespace graft::to_onnx
