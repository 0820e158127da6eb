#pragma once

#include "models/export/onnx/net.h"

namespace graft::to_onnx {

/// A scalar, and a vector, of int64.
Value size_value(Net& net, const Size& size);
Value sizes_value(Net& net, const Sizes& sizes);

/// 0 to extent - 1.
Value range(Net& net, const Size& extent);

}  // namespace graft::to_onnx
