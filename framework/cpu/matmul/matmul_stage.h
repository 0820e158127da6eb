#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// The stage for an assignment whose engine is matmul. It does its own reset.
std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment, const ir::Nodes& nodes,
                                                  const runtime::Slicing& slicing);

}  // namespace graft::cpu
