// The order of the floating-point operations here decides the last bit of a weight, and so of some pixels.
#include "framework/io/images/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::images {
namespace {

constexpr int32_t whole_weight = 1 << weight_bits;

/// A filter's weight at a distance from its centre, and the distance from which it is zero.
struct Curve {
  double (*at)(double);
  double radius;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double box_curve(double x) { return x > -0.5 && x <= 0.5 ? 1 : 0; }

double triangle_curve(double x) { return std::max(1 - std::abs(x), 0.0); }

double lanczos_curve(double x) { return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0; }

// Pillow rounds the two constants to f32.
double hamming_curve(double x) {
  if (x == 0) return 1;
  return std::abs(x) < 1 ? sinc(x) * (0.54F + 0.46F * std::cos(x * std::numbers::pi)) : 0;
}

// Keys' cubic, with a = -0.5.
double cubic_curve(double x) {
  const double distance = std::abs(x);
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance < 2 ? -0.5 * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Curve curve_of(ResizeFilter filter) {
  switch (filter) {  // clang-format off
    case ResizeFilter::box: return {.at = box_curve, .radius = 0.5};
    case ResizeFilter::bilinear: return {.at = triangle_curve, .radius = 1};
    case ResizeFilter::hamming: return {.at = hamming_curve, .radius = 1};
    case ResizeFilter::bicubic: return {.at = cubic_curve, .radius = 2};
    case ResizeFilter::lanczos: return {.at = lanczos_curve, .radius = 3};
    default: throw Error(text("resize: there is no filter ", static_cast<int>(filter)));
  }  // clang-format on
}

Taps nearest_taps(const Stretch& stretch, double step) {
  Taps taps{.weights = std::vector(stretch.kept, whole_weight)};
  // Pillow adds up the steps, which rounds otherwise than a product does.
  double centre = stretch.box_start + step / 2;
  for (int64_t i = 0; i < stretch.first_kept; ++i) centre += step;
  for (int64_t i = 0; i < stretch.kept; ++i, centre += step) {
    const int64_t nearest = std::min(static_cast<int64_t>(centre), stretch.source_length - 1);
    taps.windows.push_back({.first = nearest, .count = 1, .first_weight = i});
  }
  return taps;
}

/// The nearest boundary between pixels. A tie goes up.
int64_t boundary_near(double place, int64_t length) {
  return std::clamp<int64_t>(static_cast<int64_t>(std::floor(place + 0.5)), 0, length);
}

}  // namespace

Taps taps_of(const Stretch& stretch, ResizeFilter filter) {
  const double step = stretch.box_length / static_cast<double>(stretch.result_length);
  const bool only_copies = step == 1 && stretch.box_start == std::floor(stretch.box_start);
  if (filter == ResizeFilter::nearest || only_copies) return nearest_taps(stretch, step);

  // To shrink, the curve is widened, so that every source pixel counts.
  const Curve curve = curve_of(filter);
  const double widening = std::max(step, 1.0);
  const double narrowing = 1 / widening;
  const double reach = curve.radius * widening;

  Taps taps;
  std::vector<double> heights;
  for (int64_t i = stretch.first_kept; i < stretch.first_kept + stretch.kept; ++i) {
    const double centre = stretch.box_start + (static_cast<double>(i) + 0.5) * step;
    const int64_t first = boundary_near(centre - reach, stretch.source_length);
    const int64_t end = boundary_near(centre + reach, stretch.source_length);
    taps.windows.push_back({.first = first, .count = end - first, .first_weight = std::ssize(taps.weights)});

    heights.clear();
    for (int64_t x = first; x < end; ++x)
      heights.push_back(curve.at((static_cast<double>(x) - centre + 0.5) * narrowing));
    const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
    for (const double height : heights) {
      const double weight = total == 0 ? 0 : height / total * whole_weight;
      taps.weights.push_back(static_cast<int32_t>(weight + std::copysign(0.5, weight)));
    }
  }
  return taps;
}

Taps mirrored(Taps taps, int64_t source_length) {
  std::ranges::reverse(taps.windows);
  std::ranges::reverse(taps.weights);
  for (Window& window : taps.windows) {
    window.first = source_length - window.end();
    window.first_weight = std::ssize(taps.weights) - window.first_weight - window.count;
  }
  return taps;
}

}  // namespace graft::images
