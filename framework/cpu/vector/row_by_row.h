#pragma once

#include <memory>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// Lets a stage that takes one row at a time, and keeps no memory, take any slice.
std::unique_ptr<runtime::Stage> row_by_row(std::unique_ptr<runtime::Stage> for_one_row);

}  // namespace graft::cpu
