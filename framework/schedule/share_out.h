#pragma once

#include <span>
#include <vector>

#include "framework/runtime/program_schedule.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler {

/// What one section of a kernel has for the threads: slices of about equal cost, or else tasks.
struct Work {
  int64_t slices = 0;
  /// Of all its slices.
  double microseconds = 0;
  cost::Tasks tasks;
};

/// Gives each thread's shares, so that all end at about the same time. Threads that get none are left out.
std::vector<std::vector<runtime::Share>> share_out(std::span<const Work> sections, int threads);

}  // namespace graft::scheduler
