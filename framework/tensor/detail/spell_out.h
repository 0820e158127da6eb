#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// The same statement with explicit indices for all axes, and so with all its iterators as its own.
///
///     y += w * x, with the logic "@"      =>      y(b, o) += w(o, i) * x(b, i)
///
/// A fill has no indices, and stays as it is.
Assign spelled_out(GraphState& state, const Assign& assign);

}  // namespace graft::detail
