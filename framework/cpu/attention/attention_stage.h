#pragma once

#include <memory>

#include "framework/runtime/backend.h"

namespace graft::cpu {

/// For the statements of ir/attention.h, whose squares are the function's locals. `backend` compiles the
/// pointwise ones. The tasks are the points of the outer axes, each in equally many parts.
std::unique_ptr<runtime::Stage> make_attention_stage(const ir::ClosedFunction& code,
                                                     const runtime::Slicing& slicing,
                                                     const runtime::Backend& backend);

}  // namespace graft::cpu
