#pragma once

#include "framework/tensor/graph.h"

namespace graft {

// Tensors that are computed from nothing. Unlike constants, they may have sizes that are symbols.

Tensor full(const Graph& graph, const Shape& shape, double value, Where where = Where::current());
Tensor zeros(const Graph& graph, const Shape& shape, Where where = Where::current());

/// The integers 0, 1, 2, ... in stored order, plus an integer scalar such as a `Graph::symbol` if there is
/// one.
Tensor arange(const Graph& graph, const Shape& shape, const Tensor& start = {},
              Where where = Where::current());

}  // namespace graft
