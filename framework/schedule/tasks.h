#pragma once

#include <cstdint>
#include <functional>

#include "framework/ir/code.h"
#include "framework/runtime/stage.h"
#include "framework/schedule/machine.h"

/// A library call whose rows are too few for the threads is cut into *tasks*, along several iterators at
/// once. Its stage numbers them. They write different elements, and each thread gets one range of them.
namespace graft::scheduler::cost {

struct Tasks {
  int64_t count = 0;
  /// The time of one core for one call on a range of them.
  std::function<double(runtime::Slice)> microseconds;
  /// Each gives a term of the whole result instead, which its thread adds to a partial.
  bool are_terms = false;
};

/// The time of a whole matmul on one core.
double matmul_microseconds(const ir::Assignment& matmul);

/// Whether tasks are so much quicker than slices of rows that the call should have a section of its own.
bool runs_as_tasks(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine);

/// The tasks of such a call, if about this many threads share it.
Tasks tasks_of(const ir::Assignment& assignment, int threads);

/// Into how many parts the depth should be cut, if this is a matmul whose result is too small for the
/// threads.
int64_t depth_parts(const ir::Assignment& assignment, const Machine& machine);

/// Into how many parts to cut the depth of a small weight's gradient, so that it runs within the slices of
/// the batch. 1 for any other assignment.
int64_t depth_parts_for_slices(const ir::Assignment& assignment, const Machine& machine);

}  // namespace graft::scheduler::cost
