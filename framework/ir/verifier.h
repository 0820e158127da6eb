#pragma once

#include "framework/ir/code.h"

namespace graft::ir {

/// Throws InternalError, naming the statement, unless the program is well formed: every access stays inside
/// its node, indices are read from integers, only accumulators that allow it collide, and read-only nodes
/// stay so.
void verify(const Program& program);

}  // namespace graft::ir
