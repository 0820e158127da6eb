#pragma once

#include "models/export/onnx/net.h"

// The nodes that only move elements. Those that would change nothing add no node.

namespace graft::to_onnx {

Value reshape(Net& net, const Value& value, const Sizes& sizes);
Value transpose(Net& net, const Value& value, const Integers& order);
/// Broadcasts to these sizes.
Value expand(Net& net, const Value& value, const Sizes& sizes);
/// `length` positions of the axis, from `start` on and `step` apart. The step is above 0.
Value slice(Net& net, const Value& value, size_t axis, const Size& start, const Size& length,
            int64_t step = 1);

}  // namespace graft::to_onnx
