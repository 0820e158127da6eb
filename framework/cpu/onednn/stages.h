#pragma once

#include "framework/runtime/stage.h"

namespace graft::runtime {

/// Stages for assignments in the forms that ir::Engine promises. They do their own resets.
std::unique_ptr<Stage> make_matmul_stage(const ir::Assignment& assignment, const Slicing& slicing);
std::unique_ptr<Stage> make_convolution_stage(const ir::Assignment& assignment, const Slicing& slicing);

}  // namespace graft::runtime
