#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Frees the tensors, shapes, constraints and scopes that nothing can reach any more.
///
///   for (...) evaluate(exp(w) + g.constant(...));      leaves only w
///
/// What stays is all that lies behind a declared name, a `Code`, a routine, or a handle that the program
/// holds. It looks only once the graph has doubled since the last time, so the cost for each tensor is
/// constant. A checked graph looks every time.
///
/// Needs: no code is being written, since code under way names tensors by ids that are in no record yet.
void free_unreachable(GraphState& state);

}  // namespace graft::detail
