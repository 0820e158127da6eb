#pragma once

#include "models/export/onnx/space.h"

// Functions of floats for which ONNX has no node, or one that runtimes compute too roughly.

namespace graft::to_onnx {

Spread log1p_of(const Space& space, const Spread& x);
Spread expm1_of(const Space& space, const Spread& x);
Spread sigmoid_of(const Space& space, const Spread& x);
Spread tanh_of(const Space& space, const Spread& x);

}  // namespace graft::to_onnx
