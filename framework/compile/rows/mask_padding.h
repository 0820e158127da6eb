#pragma once

#include "framework/compile/rows/padded_rows.h"
#include "framework/ir/code.h"

namespace graft::compile {

/// Keeps the padding out of all real results. Gives false, and leaves a program that is of no use, if the
/// code does more with a padded axis than to go along it, to reduce it and to look rows up in it.
bool mask_padding(ir::Program& program, const RealCounts& counts);

}  // namespace graft::compile
