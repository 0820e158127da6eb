#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace graft::cpu::int8 {

/// A matrix as `quantise` leaves it. In B, a row is a column of the product.
struct Quantised {
  const std::byte* values = nullptr;
  int64_t row_bytes = 0;
  /// B's are readable up to a whole panel.
  const float* scales = nullptr;

  /// In B, the row is the first of a panel.
  Quantised from(int64_t row) const {
    return {.values = values + row * row_bytes, .row_bytes = row_bytes, .scales = scales + row};
  }
};

/// c[m, n] = the sum over k of a[m, k] * b[n, k], times the factor and the two rows' scales. Or c += that.
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  ///< A whole number of blocks.
  Quantised a;
  Quantised b;
  float* c = nullptr;
  int64_t c_stride = 0;
  float factor = 1;
  bool adds = false;

  /// The part from `first` on, with at most `most` rows. Past the end it is empty.
  Product with_rows(int64_t first, int64_t most) const {
    if (first >= rows) return {};
    Product part = *this;
    part.rows = std::min(most, rows - first);
    part.a = a.from(first);
    part.c += first * c_stride;
    return part;
  }
  Product with_columns(int64_t first, int64_t most) const {
    if (first >= columns) return {};
    Product part = *this;
    part.columns = std::min(most, columns - first);
    part.b = b.from(first);
    part.c += first;
    return part;
  }
};

/// On one thread. An element's bits do not depend on how the rows and columns were cut.
void multiply(const Product& product);

}  // namespace graft::cpu::int8
