#include "framework/ir/rows.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"

namespace graft::ir {

std::optional<Window> row_window(const Access& access, const Extents& space) {
  if (space.empty()) return std::nullopt;

  Index plain;
  for (const Subscript& subscript : access.subscripts) {
    if (!is_checked(subscript, space)) plain.add(subscript.index, subscript.stride);
  }
  const int64_t stride = plain.scale(0);
  if (stride <= 0) return std::nullopt;

  // Whole periods do not count.
  const int64_t period = stride * space[0];
  for (int64_t& scale : plain.scales) scale = scale % period == 0 ? 0 : scale;
  plain.scales[0] = 0;
  auto [low, high] = range(plain, space);
  for (const Subscript& subscript : access.subscripts) {
    if (is_checked(subscript, space) && subscript.stride % period != 0)
      high += subscript.stride * (subscript.extent - 1);
  }
  const int64_t start = low - low % stride;
  if (low < 0 || high - start >= stride) return std::nullopt;
  return Window{period, start % period};
}

int64_t reach(const Access& access, const Extents& space, const Window& window) {
  return std::min(points_used(access, space), window.period);
}

bool reduces_over_rows(const Assignment& assignment, const Nodes& nodes) {
  const Node& target = nodes[assignment.target.node];
  const bool copies_pay = target.elements() <= std::max<int64_t>(4096, product(assignment.space) / 4);
  const bool can_accumulate =
      assignment.engine == Engine::vector || assignment.engine == Engine::convolution_to_filter;
  return can_accumulate && accumulator_info(assignment.accumulator).any_order &&
         target.type == ElementType::f32 && copies_pay && !row_window(assignment.target, assignment.space) &&
         !reads(assignment, assignment.target.node);
}

Accumulator joining(Accumulator accumulator) {
  return accumulator == Accumulator::sub   ? Accumulator::add
         : accumulator == Accumulator::div ? Accumulator::mul
                                           : accumulator;
}

int64_t max_slices(const Assignment& assignment, const Nodes& nodes) {
  const Extents& space = assignment.space;
  const auto window = row_window(assignment.target, space);
  const bool writes_rows = assignment.reset && assignment.engine == Engine::vector
                               ? is_whole(window, nodes[assignment.target.node])
                               : window.has_value();
  if (!writes_rows && !reduces_over_rows(assignment, nodes)) return 1;

  const auto at_least = [&](int64_t rows) { return std::max<int64_t>(1, space[0] / rows); };
  if (assignment.engine == Engine::vector)
    return window && window->period == space[0] && space.size() > 1 ? at_least(64) : space[0];
  if (assignment.engine == Engine::matmul) {
    // Each slice reads all of B, and first transposes it if need be.
    const bool b_is_ready = address(assignment.value.args[0].args[1].access).scale(1) == 1;
    return space.size() > 3 ? space[0]
                            : at_least(space[1] * space[2] <= (b_is_ready ? 1 << 19 : 1 << 14) ? 16 : 64);
  }
  const Extents positions(space.begin() + 4, space.begin() + 4 + (std::ssize(space) - 4) / 2);
  return at_least(divide_up(128, product(positions)));
}

double estimated_microseconds(const Assignment& assignment) {
  const auto points = static_cast<double>(product(assignment.space));
  if (assignment.engine != Engine::vector) return points * 1.5e-5;
  const auto weigh = [](int sum, const Expr& expr) {
    return sum + (expr.op >= Op::sqrt && expr.op <= Op::cos ? 8 : 1);
  };
  return points * ir::reduce(assignment.value, 1, weigh) * 2.5e-5;
}

}  // namespace graft::ir
