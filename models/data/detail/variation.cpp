#include "models/data/detail/variation.h"

#include <algorithm>

namespace graft {

void Variation::add(double number) {
  lowest_ = std::min(lowest_, number);
  highest_ = std::max(highest_, number);
  are_whole_ = are_whole_ && number == std::trunc(number);
  if (distinct_.size() <= few && std::ranges::count(distinct_, number) == 0) distinct_.push_back(number);
}

bool Variation::is_real() const {
  constexpr double f32_error = 1e-6;  // Relative, after a few operations.
  constexpr double f64_error = 1e-12;
  constexpr double least_real_spread = 1e-4;
  if (distinct_.size() < 2) return false;
  if (are_whole_) return true;

  const double spread = highest_ - lowest_;
  const double size = std::max(std::abs(lowest_), std::abs(highest_));
  const bool are_few = distinct_.size() <= few;
  // What is left of 0.1 + 0.2 - 0.3.
  if (are_few && size < f64_error && std::ranges::count(distinct_, 0.0) > 0) return false;
  if (spread > f32_error * size) return true;
  // Timestamps differ only in their late digits too, but take many values, a good way apart.
  return !are_few && spread > std::max(least_real_spread, f64_error * size);
}

}  // namespace graft
