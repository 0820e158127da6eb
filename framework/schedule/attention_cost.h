#pragma once

#include <cstdint>

#include "framework/ir/attention.h"
#include "framework/schedule/machine.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {

/// The cost model's part for a section of attention. Times are for one core, with vectors of 16 lanes.
class AttentionCost {
 public:
  explicit AttentionCost(const ir::Code& statements);

  const ir::Attention& form() const { return form_; }

  /// How many threads are worth starting.
  int threads(const Machine& machine) const;
  /// Into how many tasks each point of the outer axes is cut. Each has its own copy of a shared target.
  int64_t parts(const Machine& machine) const;
  /// If there are this many in all.
  Tasks tasks(int64_t count) const;

  /// The multiplications and additions of its products, without those that a causal mask spares.
  double flops() const;

 private:
  int64_t scores_of_strip(int64_t first_query) const;
  double part_microseconds(int64_t part, int64_t parts) const;

  ir::Attention form_;
  /// Of all products together.
  int64_t widths_ = 0;
  double score_microseconds_ = 0;
  /// Of the targets that need copies.
  int64_t shared_elements_ = 0;
};

/// Whether an attention over this space has so few strips, and such long ones, that it is quicker to store
/// its weights. Threads can then share the keys.
bool strips_leave_threads_idle(const ir::Extents& space, const Machine& machine);

}  // namespace graft::scheduler::cost
