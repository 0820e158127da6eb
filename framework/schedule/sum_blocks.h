#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "framework/ir/code.h"

/// The part of the cost model that cuts long sums. One running f32 total rounds each term more coarsely as it
/// grows, so these trade a little time for accuracy, which no Machine changes.
namespace graft::scheduler::cost {

struct Sum {
  /// For each element of the target, within one row.
  int64_t terms = 1;
  /// Of the outermost iterator that is summed, which is the one to cut.
  int64_t outer_extent = 1;
  bool sums_innermost = false;
};

/// How many values of that iterator make a block, if the sum should be added up in blocks.
std::optional<int64_t> sum_block(const Sum& sum);

/// The same for a scatter, in which all values of the iterator may hit one element.
std::optional<int64_t> scatter_block(const ir::Assignment& scatter, size_t iterator, const ir::Nodes& nodes);

/// After how many of its slices a thread's copy of the target moves on to an f64 total. 0 is never.
int64_t slices_per_total(const ir::Assignment& assignment, int64_t slices, const ir::Nodes& nodes);

}  // namespace graft::scheduler::cost
