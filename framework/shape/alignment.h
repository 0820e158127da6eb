#pragma once

#include "framework/shape/logic.h"

namespace graft::shape {

/// Decides which axes meet in a pointwise operator or statement. NumPy aligns all the stored axes at the
/// right, and rows are aligned each on its own. Where NumPy's reading holds, this moves the members' axes
/// between their rows, so that broadcasting row by row gives it.
///
///   n,t|d  +  t,d      =>   n,t|d  +  t|d       NumPy's reading
///   n|d    *  n|       =>   unchanged           only the rows fit
///   3|3    *  3|       =>   throws Mismatch     both fit, and give other values
///
/// The members are the result and then the operands, which must be closed. The choice never depends on the
/// values of symbols. Given those, it throws if they make a row-wise choice ambiguous.
void align(std::span<OpenShape> members, const Logic& logic, const SizeValues& sizes);

/// The same stored axes, dealt from the last into rows as long as the frame's. The batch row takes the rest.
Shape in_rows_of(const Shape& shape, const Shape& frame);

}  // namespace graft::shape
