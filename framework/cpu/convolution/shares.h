#pragma once

#include <cstdint>

#include "framework/cpu/convolution/method.h"

namespace graft::cpu::convolution {

/// A pass cut into a grid of shares, for threads that do not wait for each other.
///
/// Shares with the same rows all read, and perhaps transform, the same pixels, and those with the same
/// channels the same part of the filter. Of all grids this is the one whose slowest share the method
/// estimates to be quickest.
class Shares {
 public:
  /// With `are_terms`, each share of a filter's gradient is a whole term of its sum over the rows. Otherwise
  /// no two shares write the same element.
  Shares(const Method& method, const Operands& sizes, int64_t count, bool are_terms);

  /// Those past the end of the grid are empty.
  Share operator[](int64_t index) const;
  double microseconds(int64_t index) const;
  double slowest_microseconds() const;

 private:
  // Into how many parts each range of a share is cut.
  struct Grid {
    int64_t rows = 1;
    int64_t outputs = 1;
    int64_t inputs = 1;

    int64_t size() const { return rows * outputs * inputs; }
  };

  int64_t bands_in_sample() const;

  const Method* method_;
  Operands sizes_;
  bool are_terms_;
  Grid grid_;
};

}  // namespace graft::cpu::convolution
