#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

namespace graft {

/// Tells whether the numbers that it is shown differ by more than rounding. Standardised, the difference
/// between 0.3 and 0.30000001 would count as a signal, and a later 0.4 would be millions of deviations out.
class Variation {
 public:
  void add(double number);
  bool is_real() const;

 private:
  static constexpr size_t few = 4;

  double lowest_ = INFINITY;
  double highest_ = -INFINITY;
  bool are_whole_ = true;
  std::vector<double> distinct_;  ///< Up to one more than `few`.
};

}  // namespace graft
