#pragma once

#include <cstddef>
#include <map>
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

/// Leaves out the sums that nothing reads.
std::vector<Pass> cut_into_passes(const ir::Function& function);

/// The statements that name a node, numbered in the order in which they run on a key.
struct Span {
  size_t first = 0;
  size_t last = 0;
  bool crosses_passes = false;
  bool meets_product = false;
};

/// For each of the function's locals that has keys.
std::map<ir::NodeId, Span> spans_of_squares(const std::vector<Pass>& passes, const ir::Function& function);

/// Lets each square that needs memory take the place of one that is dead, so that fewer must fit in cache.
///
///     s =+ k * q;  m = 0.125 * s;  ...;  p = exp(m - peak)      =>      s =+ k * q;  s = 0.125 * s;  ...
void reuse_squares(std::vector<Pass>& passes, const ir::Function& function);

}  // namespace graft::cpu::attention
