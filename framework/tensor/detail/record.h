#pragma once

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// Checks a statement, relates its shapes, and adds it to the code that is being written. Gives its left
/// side.
Ref record_assignment(const LeftSide& left, ir::Accumulator accumulator, TermPtr value, Where where);

/// Adds the iterators in the indices, and in their lookups, that the list does not have yet.
void collect_iterators(const std::vector<IndexTerms>& indices, std::vector<IteratorPtr>& iterators);

/// A statement that sets a whole tensor's value or gradient to a number. It needs no recording.
AssignPtr fill_statement(GraphState& state, TensorId id, Field field, double number);

}  // namespace graft::detail
