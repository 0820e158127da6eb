#pragma once

#include "framework/ir/code.h"

namespace graft::compile {

/// Adds long sums up in blocks, so that their rounding error does not grow with their length.
void split_long_sums(ir::Program& program);

}  // namespace graft::compile
