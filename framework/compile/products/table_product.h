#pragma once

#include "framework/ir/code.h"

namespace graft::compile {

/// Takes a product of three arrays: a table that is looked up, a long array with a row for each lookup, and a
/// third without such rows. Any of them may be the target. If the table has far fewer entries than there are
/// lookups, it appends code that multiplies once for each entry, and gives true. Otherwise it appends
/// nothing.
bool multiply_by_entry(ir::Assignment product, ir::Nodes& nodes, ir::Code& out);

}  // namespace graft::compile
