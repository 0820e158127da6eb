#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// The stage for a matmul of quantised operands, one with `ir::Matmul::scales`. It does its own reset.
std::unique_ptr<runtime::Stage> make_int8_product_stage(const ir::Assignment& assignment,
                                                        const ir::Nodes& nodes,
                                                        const runtime::Slicing& slicing);

}  // namespace graft::cpu
