#pragma once

#include <functional>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// For a statement with `merge` operands: adds the exchanges between replicas to the code that is being
/// written, and hands `add` the plain statements that follow them.
void expand_merges(GraphState& state, const Assign& assign, const std::function<void(Assign)>& add);

}  // namespace graft::detail
