#pragma once

#include <memory>

#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// A routine's code in two parts, which run one after the other. No size reaches the end, so it is compiled
/// once and serves every plan.
struct SplitCode {
  /// It has all of the routine's tensors, and keeps the temporaries that the end goes on with.
  Gathered start;
  /// All but its own temporaries lie where they do for the start.
  Gathered end;
};

/// Null if that would save too little, or might give a worse plan.
std::shared_ptr<const SplitCode> split_off_fixed_end(const GraphState& state, const Gathered& gathered);

}  // namespace graft::detail
