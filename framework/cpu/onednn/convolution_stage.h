#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// A direct convolution, for any assignment whose engine is one of the three passes. It does its own reset.
std::unique_ptr<runtime::Stage> make_onednn_convolution_stage(const ir::Assignment& assignment,
                                                              const runtime::Slicing& slicing);

}  // namespace graft::cpu
