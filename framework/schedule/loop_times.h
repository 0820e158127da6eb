#pragma once

#include <cstdint>
#include <set>

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler::cost {

/// Estimates a section's vector loops for one slice, and follows what its stages leave in the core's caches.
class LoopTimer {
 public:
  LoopTimer(const runtime::SectionSchedule& section, const ir::Nodes& nodes, const Machine& machine)
      : section_(section), nodes_(nodes), machine_(machine) {}

  /// `space` is the slice's part of the stage's own.
  double microseconds(const runtime::StageSchedule& loop, const ir::Extents& space) const;

  /// To be called after each stage in turn, library calls too.
  void pass(const runtime::StageSchedule& stage);

 private:
  double moving_microseconds(const runtime::StageSchedule& loop, const ir::Extents& space) const;
  double bandwidth(ir::NodeId node, int64_t bytes_in_slice) const;

  const runtime::SectionSchedule& section_;
  const ir::Nodes& nodes_;
  const Machine& machine_;
  std::set<ir::NodeId> touched_;
};

/// The machine's own, or a usual one if that is unknown.
int64_t l2_bytes(const Machine& machine);

/// To write or read this much from beyond a core's own caches.
double far_microseconds(int64_t bytes);

}  // namespace graft::scheduler::cost
