#pragma once

#include <optional>

#include "framework/ir/code.h"

/// How an assignment can be cut along its first iterator. The fuser and the runtime both go by this.
namespace graft::ir {

/// Value r of the first iterator reaches only addresses that lie, less the phase and modulo the period, in
/// the r-th of equal parts. Two accesses with one window can never cross each other's cuts.
struct Window {
  int64_t period = 0;
  int64_t phase = 0;

  bool operator==(const Window&) const = default;
};

std::optional<Window> row_window(const Access& access, const Extents& space);

/// About how many elements of its window the access touches.
int64_t reach(const Access& access, const Extents& space, const Window& window);

/// Whether the window cuts the node into consecutive parts.
inline bool is_whole(const std::optional<Window>& window, const Node& node) {
  return window == Window{node.elements(), 0};
}

/// Whether the target has no window, but each thread can accumulate into a copy of it, to be joined at the
/// end.
bool reduces_over_rows(const Assignment& assignment, const Nodes& nodes);

/// The accumulator that joins such copies.
Accumulator joining(Accumulator accumulator);

/// How many slices the assignment can be cut into before they get too thin to run at speed.
int64_t max_slices(const Assignment& assignment, const Nodes& nodes);

/// A rough time on one core, for decisions that must not depend on a clock.
double estimated_microseconds(const Assignment& assignment);

/// What it costs to start threads and to move data between their caches.
inline constexpr double fork_microseconds = 4;

}  // namespace graft::ir
