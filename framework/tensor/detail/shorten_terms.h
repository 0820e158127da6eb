#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Moves parts of long expressions into new temporaries of the operator `owner`. The chain rule about squares
/// an expression's length, so without this a fourth derivative would not fit into a statement.
///
///   v += f(a) * h(f(a))    =>    part = f(a);  v += part * h(part)
///
/// A statement with an einsum spec or with padding stays as it is.
Steps shorten_terms(GraphState& state, TensorId owner, const Steps& steps);

}  // namespace graft::detail
