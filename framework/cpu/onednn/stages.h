#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// Stages for assignments in the forms that ir::Engine promises. They do their own resets.
std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment,
                                                  const runtime::Slicing& slicing);
std::unique_ptr<runtime::Stage> make_convolution_stage(const ir::Assignment& assignment,
                                                       const runtime::Slicing& slicing);

}  // namespace graft::cpu
