#pragma once

#include "framework/ir/code.h"

namespace graft::compile {

/// Whether the assignment is a matmul that oneDNN can run on its nodes as they lie.
bool is_direct_matmul(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::compile
