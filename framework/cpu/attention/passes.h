#pragma once

#include <vector>

#include "framework/runtime/stage.h"

namespace graft::cpu::attention {

/// Statements that need no sum over keys from each other, so that they can run together on one chunk of keys
/// after another. They run in the order of these members, and the rows only once, before the first chunk.
/// A softmax between two products takes three passes: for the peaks, the totals and the result.
struct Pass {
  runtime::Nest rows;
  runtime::Nest scores;
  runtime::Nest pointwise;
  /// The products that read a square.
  runtime::Nest sums;
};

std::vector<Pass> cut_into_passes(const ir::Code& statements);

}  // namespace graft::cpu::attention
