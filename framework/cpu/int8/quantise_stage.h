#pragma once

#include <memory>

#include "framework/ir/functions.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {

/// The stage for the three statements of ir/quantise.h. It takes any slice of their rows.
std::unique_ptr<runtime::Stage> make_quantise_stage(const ir::ClosedFunction& code);

}  // namespace graft::cpu
