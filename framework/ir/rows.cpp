#include "framework/ir/rows.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::ir {

std::optional<Window> row_window(const Access& access, const Extents& space) {
  if (space.empty()) return std::nullopt;

  // A subscript that pads or looks up may be anywhere on its axis. The others are known.
  Index known;
  for (const Subscript& subscript : access.subscripts) {
    if (!is_checked(subscript, space)) known.add(subscript.index, subscript.stride);
  }
  const int64_t row_stride = known.scale(0);
  if (row_stride <= 0) return std::nullopt;
  const int64_t period = row_stride * space[0];

  // Find the addresses that row 0 touches. A step of whole periods stays in the row, so it does not count.
  known.scales[0] = 0;
  for (int64_t& scale : known.scales) {
    if (scale % period == 0) scale = 0;
  }
  auto [low, high] = range(known, space);
  for (const Subscript& subscript : access.subscripts) {
    if (is_checked(subscript, space) && subscript.stride % period != 0)
      high += subscript.stride * (subscript.extent - 1);
  }

  const int64_t row_start = low - low % row_stride;
  const bool stays_in_row = low >= 0 && high < row_start + row_stride;
  if (!stays_in_row) return std::nullopt;
  return Window{.period = period, .phase = row_start % period};
}

int64_t reach(const Access& access, const Extents& space, const Window& window) {
  return std::min(points_used(access, space), window.period);
}

bool writes_own_rows(const Assignment& assignment, const Nodes& nodes) {
  const std::optional<Window> window = row_window(assignment.target, assignment.space);
  // A slice of vector code resets one stretch of consecutive elements.
  if (assignment.reset && assignment.engine == Engine::vector)
    return is_whole(window, nodes[assignment.target.node]);
  return window.has_value();
}

bool reduces_over_rows(const Assignment& assignment, const Nodes& nodes) {
  const NodeId target = assignment.target.node;
  const bool engine_can_accumulate =
      assignment.engine == Engine::vector || assignment.engine == Engine::convolution_to_filter;
  if (!engine_can_accumulate || !holds_full_floats(nodes[target].type)) return false;
  if (!accumulator_info(assignment.accumulator).any_order) return false;
  return !row_window(assignment.target, assignment.space) && !reads(assignment, target);
}

Accumulator joining(Accumulator accumulator) {
  if (accumulator == Accumulator::sub) return Accumulator::add;
  if (accumulator == Accumulator::div) return Accumulator::mul;
  return accumulator;
}

}  // namespace graft::ir
