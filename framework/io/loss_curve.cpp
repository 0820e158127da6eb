#include "framework/io/loss_curve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>

#include "framework/base/rounding.h"
#include "framework/base/text.h"
#include "framework/io/atomic_file.h"
#include "framework/io/svg.h"

namespace graft {
namespace {

constexpr int chart_width = 720;
constexpr int chart_height = 420;
// The plot's edges.
constexpr int left = 70;
constexpr int right = 690;
constexpr int top = 40;
constexpr int bottom = 370;
constexpr std::array colours{svg::blue, svg::orange, svg::green, svg::purple};

struct Point {
  double step;
  double loss;
};

/// The smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is not below the number.
double round_number_from(double number) {
  const double power = std::pow(10, std::floor(std::log10(number)));
  for (const double factor : {1, 2, 5}) {
    if (number <= factor * power) return factor * power;
  }
  return 10 * power;
}

/// Maps values to pixels, over a range that starts and ends on a round tick.
class ChartAxis {
 public:
  ChartAxis(const std::vector<double>& values, double finest_tick, int from, int to) : from_(from), to_(to) {
    const auto [low, high] = values.empty() ? std::ranges::minmax({0.0, 1.0}) : std::ranges::minmax(values);
    constexpr double most_intervals = 8;
    constexpr double label_precision = 1e-4;  // Ticks that are closer would need long labels.
    const double even_tick = (high - low) / most_intervals;
    const double readable_tick = std::abs(high) * label_precision;
    tick_ = round_number_from(std::max({even_tick, readable_tick, finest_tick}));
    first_ = std::floor(low / tick_);
    intervals_ = std::max(1, static_cast<int>(std::ceil(high / tick_) - first_));
  }

  double pixel(double value) const {
    const double ticks_from_start = value / tick_ - first_;
    const double exact = from_ + (to_ - from_) * ticks_from_start / intervals_;
    return std::round(10 * exact) / 10;  // One decimal keeps the file short.
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= intervals_; ++i) values.push_back((first_ + i) * tick_);
    return values;
  }

 private:
  int from_;
  int to_;
  double tick_;
  double first_;
  int intervals_;
};

std::vector<Point> points_to_draw(const Curve& curve) {
  constexpr int64_t most_points = 1000;
  std::vector<Curve::Point> finite = curve.points;
  std::erase_if(finite, [](const Curve::Point& point) { return !std::isfinite(point.loss); });
  const size_t group_size = divide_up(std::ssize(finite), most_points);
  std::vector<Point> means;
  for (size_t first = 0; first < finite.size(); first += group_size) {
    const auto group = std::span(finite).subspan(first, std::min(group_size, finite.size() - first));
    Point& mean = means.emplace_back();
    for (const auto& [step, loss] : group) {
      mean.step += static_cast<double>(step) / static_cast<double>(group.size());
      mean.loss += loss / static_cast<double>(group.size());
    }
  }
  return means;
}

std::string grid(const ChartAxis& steps, const ChartAxis& losses) {
  std::string elements;
  for (const double step : steps.ticks()) {
    elements += text("<path d='M", steps.pixel(step), ' ', top, 'V', bottom, "' stroke='#ddd'/>\n");
    elements += svg::label(steps.pixel(step), bottom + 18, "middle", svg::ink, text(std::llround(step)));
  }
  for (const double loss : losses.ticks()) {
    elements += text("<path d='M", left, ' ', losses.pixel(loss), 'H', right, "' stroke='#ddd'/>\n");
    elements += svg::label(left - 8, losses.pixel(loss) + 4, "end", svg::ink, text(loss));
  }
  return elements + svg::label((left + right) / 2.0, bottom + 38, "middle", svg::ink, "step") +
         svg::label(left - 8, top - 16, "end", svg::ink, "loss");
}

std::string line(const std::vector<Point>& points, const ChartAxis& steps, const ChartAxis& losses,
                 std::string_view colour) {
  const auto place = [&](const Point& point) {
    return text(steps.pixel(point.step), ',', losses.pixel(point.loss));
  };
  std::string elements = text("<polyline fill='none' stroke-width='1.5' stroke='", colour, "' points='",
                              join(points, " ", place), "'/>\n");
  constexpr size_t most_dots = 50;
  if (points.size() > most_dots) return elements;
  for (const Point& point : points) {  // A line alone would not show a single point.
    elements += text("<circle r='3' fill='", colour, "' transform='translate(", place(point), ")'/>\n");
  }
  return elements;
}

}  // namespace

std::string loss_curve_svg(std::span<const Curve> curves) {
  std::vector<std::vector<Point>> lines;
  std::vector<double> all_steps;
  std::vector<double> all_losses;
  for (const Curve& curve : curves) {
    for (const auto& [step, loss] : lines.emplace_back(points_to_draw(curve))) {
      all_steps.push_back(step);
      all_losses.push_back(loss);
    }
  }
  const ChartAxis steps(all_steps, /*finest_tick=*/1, left, right);
  const ChartAxis losses(all_losses, /*finest_tick=*/1e-12, bottom, top);

  std::string elements = grid(steps, losses);
  for (size_t i = 0; i < curves.size(); ++i) {
    const std::string_view colour = colours[i % colours.size()];
    elements += line(lines[i], steps, losses, colour);
    elements +=
        svg::label(left + 20 + 120.0 * static_cast<double>(i), top - 16, "start", colour, curves[i].name);
  }
  return svg::document(chart_width, chart_height, elements);
}

void write_loss_curve(const std::string& path, std::span<const Curve> curves) {
  write_atomically(path, [&](std::ostream& out) { out << loss_curve_svg(curves); });
}

}  // namespace graft
