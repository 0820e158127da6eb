#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// The stage for an assignment whose engine is one of a convolution's passes. It does its own reset.
std::unique_ptr<runtime::Stage> make_convolution_stage(const ir::Assignment& assignment,
                                                       const runtime::Slicing& slicing);

}  // namespace graft::cpu
