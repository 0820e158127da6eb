#pragma once

#include <cstdint>
#include <span>

#include "framework/ir/code.h"
#include "framework/schedule/machine.h"

/// The cost model: how work is cut, joined and given to threads, and the numbers that such a choice rests
/// on. Its other parts are slice_sizes.h, sum_blocks.h and tasks.h. The rest of schedule/ finds out what is
/// legal, asks here what pays, and carries it out.
///
/// It goes by sizes and the Machine, never by a clock, so that a run can be repeated bit for bit.
namespace graft::scheduler::cost {

/// The work of some assignments that are cut into the same slices of rows.
struct Load {
  int64_t rows = 1;
  /// More slices than this would be too thin to run at speed.
  int64_t max_slices = 1;
  /// The elements of the largest node that the slices cut.
  int64_t largest = 0;
  /// A rough time on one core.
  double microseconds = 0;
  /// Whether any of it is a library call: a matmul or a convolution.
  bool has_library = false;
  /// Whether it is one such call, which is cut into tasks (tasks.h) and not into rows.
  bool has_tasks = false;
  /// Whether any of it is a call of oneDNN, which can start threads itself.
  bool can_start_threads = false;
  /// Whether its tasks are as many as the threads, and so cannot be evened out with other work.
  bool has_task_for_each_thread = false;

  void add(const Load& other);
  /// The finest cut that there can be.
  int64_t slices() const;
};

Load load_of(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine);
Load load_of(const ir::Section& section, const ir::Nodes& nodes, const Machine& machine);

// One assignment.

/// Whether the assignment reduces over its rows, into a target so small that each thread should have a copy.
bool uses_partials(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine);

/// Whether the first iterator of vector code would leave threads idle for so long that another should be
/// tried.
bool has_too_few_rows(const ir::Assignment& assignment, const Machine& machine);

/// Whether threads finish the same work clearly sooner with the one's rows than with the other's.
bool is_cut_better(const Load& one, const Load& other, const Machine& machine);

/// Whether the loop runs often enough to pay for transposing its weights once before it.
bool pays_to_transpose_before(const ir::Loop& loop);

/// How far apart, in elements, the rows of a transposed weight with this many columns should lie.
int64_t transposed_row_stride(int64_t columns);

// Fusion.

/// Whether a convolution is too thin to slice and big enough for threads, so that it must have them all.
bool needs_whole_kernel(const Load& load, const Machine& machine);

/// Whether one section should take the place of several. It saves forks and passes over memory, but has only
/// the cuts that they all allow, which may cost threads and cache.
bool pays_to_join(const Load& joined, std::span<const Load> apart, const Machine& machine);

// Threads.

/// At most one of the two is more than 1.
struct Threads {
  /// Those that take slices or tasks.
  int own = 1;
  /// Those among which the kernel's only convolution shares out its work.
  int library = 1;
};

/// `loads` has one entry for each of the kernel's sections.
Threads kernel_threads(const ir::Function& kernel, std::span<const Load> loads, const Machine& machine);

/// About how many of the kernel's threads share the tasks of one of its sections.
int task_threads(const Load& section, std::span<const Load> loads, int threads);

}  // namespace graft::scheduler::cost
