#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

// Arithmetic on all trained weights as one vector. Sums are taken in double, where products of floats can
// neither overflow nor vanish.

namespace graft::quasi_newton {

using Floats = std::vector<float>;
using Direction = std::vector<double>;

template <class Number>
double dot(const Floats& a, const std::vector<Number>& b) {
  const size_t count = a.size();
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

/// target += factor * values
template <class Target, class Number>
void add_scaled(std::vector<Target>& target, double factor, const std::vector<Number>& values) {
  const size_t count = target.size();
#pragma omp simd
  for (size_t i = 0; i < count; ++i) target[i] = static_cast<Target>(target[i] + factor * values[i]);
}

inline Floats difference(Floats a, const Floats& b) {
  add_scaled(a, -1, b);
  return a;
}

inline bool are_finite(const Floats& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

inline double largest_magnitude(const Floats& values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

inline double sum_of_magnitudes(const Floats& values) {
  double sum = 0;
  for (const float value : values) sum += std::abs(value);
  return sum;
}

/// The loss and its gradient at some weights.
struct Point {
  Floats weights;
  double loss = 0;
  Floats gradient;

  bool is_finite() const { return std::isfinite(loss) && are_finite(gradient) && are_finite(weights); }
};

}  // namespace graft::quasi_newton
