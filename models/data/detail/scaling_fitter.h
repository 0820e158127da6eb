#pragma once

#include <cmath>
#include <cstdint>

#include "models/data/preprocessing.h"

namespace graft {

/// Gathers the mean and deviation of the numbers that it is shown.
class ScalingFitter {
 public:
  void add(double number) {
    // Sums around the first number stay exact for large values that vary little, such as timestamps.
    if (count_++ == 0) origin_ = number;
    sum_ += number - origin_;
    squares_ += (number - origin_) * (number - origin_);
  }

  int64_t count() const { return count_; }

  /// Numbers that do not vary are only shifted.
  Scaling scaling() const {
    const auto count = static_cast<double>(count_);
    const double offset = sum_ / count;
    const double mean_square = squares_ / count;
    const double variance = mean_square - offset * offset;
    return {.mean = origin_ + offset, .deviation = variance > 0 ? std::sqrt(variance) : 1};
  }

 private:
  int64_t count_ = 0;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace graft
