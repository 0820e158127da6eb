#pragma once

#include <cstddef>

#include "framework/ir/functions.h"

/// Structural equality: whether code that was compiled for one closed function serves for another.
namespace graft::ir {

/// Compares all but origins and the names of blocks. Constants are compared by their bits, so 0 is not -0,
/// and a NaN is itself. Throws InternalError for lazy code.
bool operator==(const ClosedFunction& a, const ClosedFunction& b);

/// Equal for equal functions.
size_t structural_hash(const ClosedFunction& function);

}  // namespace graft::ir
