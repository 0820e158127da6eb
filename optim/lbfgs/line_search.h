#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "optim/lbfgs/vectors.h"

namespace graft::quasi_newton {

struct Line {
  const Point& start;
  const Direction& direction;
  double first_length = 1;  ///< To try, as a multiple of the direction.
};

struct SearchResult {
  std::optional<Point> point;  ///< It meets the first condition. None if no trial did.
  bool is_complete = false;    ///< Whether it meets the second too.
};

/// Looks for a length t at which the loss f along the line meets the strong Wolfe conditions:
///
///   f(t) <= f(0) + 1e-4 t f'(0)      sufficient decrease
///   |f'(t)| <= 0.9 |f'(0)|           curvature
///
/// It lengthens the step until a minimum lies between two trials, and then narrows that bracket. A trial that
/// is not finite counts as too long. It gives up after `max_trials`, or 25 if that is less, or once f32
/// cannot tell the bracket's ends apart.
SearchResult search_line(const Line& line, int64_t max_trials, const std::function<Point(Floats)>& evaluate);

}  // namespace graft::quasi_newton
