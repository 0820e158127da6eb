#pragma once

#include "framework/tensor/detail/steps.h"

/// Decides which operations of an expression work on integers: those whose operands are all integers.
namespace graft::detail {

/// Of either size.
bool gives_integer(const Term& term);
bool gives_i64(const Term& term);

/// Gives a new operation its type, from those of its arguments.
void assign_type(Term& operation);

/// The term, for a consumer that rounds it to f32 anyway. Operations that are `exact_if_needed` are then
/// done on floats, where `ids * ids` cannot overflow.
TermPtr as_float(const TermPtr& term);

/// Whether the tensor holds the 1s and 0s of comparisons, be they moved about, multiplied or taken from 1.
bool holds_truth_values(const Tensor& tensor);

}  // namespace graft::detail
