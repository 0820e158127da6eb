#include "optim/lbfgs/line_search.h"

#include <limits>

namespace graft::quasi_newton {
namespace {

// The usual constants for quasi-Newton methods. They are lax, so that the first trial mostly passes.
constexpr double decrease_factor = 1e-4;
constexpr double curvature_factor = 0.9;
constexpr int64_t most_trials = 25;

struct Trial {
  double length = 0;
  double loss = 0;  ///< Infinite if anything at the point is not finite.
  double slope = 0;
};

// Of the cubic with both trials' losses and slopes. None if it has no minimum.
std::optional<double> cubic_minimum(const Trial& a, const Trial& b) {
  const double width = b.length - a.length;
  const double bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width;
  const double discriminant = bend * bend - a.slope * b.slope;
  if (discriminant < 0) return std::nullopt;
  const double root = std::copysign(std::sqrt(discriminant), width);
  const double length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return std::isfinite(length) ? std::optional(length) : std::nullopt;
}

// The next length while the loss still falls steeply at the last trial.
double length_beyond(const Trial& before, const Trial& last) {
  constexpr double least_growth = 2;
  constexpr double most_growth = 10;
  const std::optional<double> minimum = cubic_minimum(before, last);
  if (!minimum || *minimum <= last.length) return most_growth * last.length;
  return std::clamp(*minimum, least_growth * last.length, most_growth * last.length);
}

// The next length in a bracket. It keeps away from both ends, so that the bracket is sure to shrink.
double length_between(const Trial& low, const Trial& high) {
  constexpr double margin = 0.1;
  const double width = high.length - low.length;
  double share = 0.5;
  if (std::isinf(high.loss)) {
    // Until some trial is good, the step may be too long by orders of magnitude.
    if (low.length == 0) share = margin;
  } else if (const std::optional<double> minimum = cubic_minimum(low, high)) {
    share = std::clamp((*minimum - low.length) / width, margin, 1 - margin);
  }
  return low.length + share * width;
}

}  // namespace

SearchResult search_line(const Line& line, int64_t max_trials, const std::function<Point(Floats)>& evaluate) {
  const Trial start{.loss = line.start.loss, .slope = dot(line.start.gradient, line.direction)};
  if (!std::isfinite(start.slope) || start.slope >= 0) return {};
  const double flat_slope = curvature_factor * -start.slope;
  const double loss_rounding = std::numeric_limits<float>::epsilon() * std::abs(start.loss);

  SearchResult best;
  Trial low = start;          // The loss falls from here towards `high`,
  std::optional<Trial> high;  // and has a minimum before it gets there.
  double length = line.first_length;
  for (int64_t count = 0; count < std::min(max_trials, most_trials); ++count) {
    const Point& lowest = best.point ? *best.point : line.start;
    Floats weights = line.start.weights;
    add_scaled(weights, length, line.direction);
    if (high && weights == lowest.weights) break;

    Point point = evaluate(std::move(weights));
    const Trial trial{.length = length,
                      .loss = point.is_finite() ? point.loss : std::numeric_limits<double>::infinity(),
                      .slope = dot(point.gradient, line.direction)};
    const bool is_better =
        trial.loss < lowest.loss && trial.loss <= start.loss + decrease_factor * length * start.slope;
    if (is_better) {
      best = {.point = std::move(point), .is_complete = std::abs(trial.slope) <= flat_slope};
      if (best.is_complete) break;
    }

    // A step can be too short for the rounded loss to fall. Only the slope tells that from a long one.
    const bool is_too_short =
        !high && std::abs(trial.loss - low.loss) <= loss_rounding && trial.slope < -flat_slope;
    const Trial before = low;
    if (is_better || is_too_short) {
      const bool has_passed_minimum = trial.slope * (trial.length - low.length) > 0;
      if (has_passed_minimum) high = low;
      low = trial;
    } else {
      high = trial;
    }

    if (high && std::abs((high->length - low.length) * start.slope) < loss_rounding) break;
    length = high ? length_between(low, *high) : length_beyond(before, low);
  }
  return best;
}

}  // namespace graft::quasi_newton
