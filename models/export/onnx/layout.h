#pragma once

#include "models/export/onnx/net.h"

// Sizes as values, and the nodes that only move elements. Those that would change nothing add no node.

namespace graft::to_onnx {

/// A scalar, and a vector, of int64.
Value size_value(Net& net, const Size& size);
Value sizes_value(Net& net, const Sizes& sizes);

/// A scalar. To int64, the number is truncated and saturated as it is to i32.
Value typed_number(Net& net, double number, Type type);

/// 0 to extent - 1.
Value range(Net& net, const Size& extent);

/// As Graft assigns: floats become integers truncated and saturated, and NaN becomes 0.
Value cast(Net& net, const Value& value, Type type);
Value reshape(Net& net, const Value& value, const Sizes& sizes);
Value transpose(Net& net, const Value& value, const Integers& order);
/// Broadcasts to these sizes.
Value expand(Net& net, const Value& value, const Sizes& sizes);
/// `length` positions of the axis, from `start` on and `step` apart. The step is above 0.
Value slice(Net& net, const Value& value, size_t axis, const Size& start, const Size& length,
            int64_t step = 1);

}  // namespace graft::to_onnx
