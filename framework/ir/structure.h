#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/ir/functions.h"

/// Structural equality: whether code that was compiled for one closed function serves for another.
namespace graft::ir {

/// Compares all but origins and the names of blocks. Constants are compared by their bits, so 0 is not -0,
/// and a NaN is itself. Throws InternalError for lazy code.
bool operator==(const ClosedFunction& a, const ClosedFunction& b);

/// Equal for equal functions.
size_t structural_hash(const ClosedFunction& function);

/// What a function does, apart from the nodes that it does it to. This is quicker than to close a copy of it.
struct Outline {
  /// Equal for two functions only if they differ in nothing but their nodes' ids and origins.
  std::vector<uint64_t> structure;
  /// All that the body names, in order of first use.
  std::vector<NodeId> nodes;
};

/// For a function whose parameters are just what it has captured, such as a kernel.
Outline outline_of(const Function& function, const Nodes& nodes);

}  // namespace graft::ir
