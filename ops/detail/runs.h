#pragma once

#include <map>
#include <vector>

#include "ops/detail/op_call.h"

namespace graft::detail {

/// `length` positions of an axis, from `start` on. A step of -1 mirrors them, and one of 0 repeats the first.
struct Run {
  Size start;
  Size length;
  int64_t step = 1;
};
using Runs = std::vector<Run>;

/// t, with each of the given axes replaced by its runs, one after the other. Each element is written once.
Tensor join_runs(const OpCall& call, const Tensor& t, const std::map<size_t, Runs>& runs_of_axes);

}  // namespace graft::detail
