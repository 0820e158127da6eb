#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "framework/base/element_type.h"
#include "framework/runtime/buffer.h"

/// The product of two matrices, on one thread. It reads both as they lie, so no weight needs a second copy.
namespace graft::cpu {

inline constexpr int64_t floats_in_line = runtime::alignment / sizeof(float);

/// A matrix that is read. One of its strides is 1.
struct Factor {
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  ElementType type =
      ElementType::f32;  ///< Or bf16 or f16, which give the same result as their values in f32.

  bool is_narrow() const { return type != ElementType::f32; }
  int64_t element_bytes() const { return is_narrow() ? sizeof(BFloat16) : sizeof(float); }

  template <class Element = float>
  const Element* at(int64_t row, int64_t column) const {
    return static_cast<const Element*>(data) + row * row_stride + column * column_stride;
  }
  Factor from(int64_t row, int64_t column) const {
    Factor part = *this;
    part.data = at<std::byte>(row * element_bytes(), column * element_bytes());
    return part;
  }
  Factor transposed() const {
    return {.data = data, .row_stride = column_stride, .column_stride = row_stride, .type = type};
  }
  bool is_transposed() const { return column_stride != 1; }
};

/// c = a * b * scale, or c += that. A is rows x depth, and B is depth x columns.
struct Gemm {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Factor a;
  Factor b;
  float* c = nullptr;
  int64_t c_stride = 0;
  float scale = 1;
  bool adds = false;
  bool rounds_to_bf16 = false;  ///< Each element of A and of B, before they are multiplied.

  /// The part from `first` on, with at most `most` rows. Past the end it is empty.
  Gemm with_rows(int64_t first, int64_t most) const {
    if (first >= rows) return {};
    Gemm part = *this;
    part.rows = std::min(most, rows - first);
    part.a = a.from(first, 0);
    part.c += first * c_stride;
    return part;
  }
  Gemm with_columns(int64_t first, int64_t most) const {
    if (first >= columns) return {};
    Gemm part = *this;
    part.columns = std::min(most, columns - first);
    part.b = b.from(0, first);
    part.c += first;
    return part;
  }
  /// Every part of the depth but the first adds to those before it.
  Gemm with_depth(int64_t first, int64_t most) const {
    if (first >= depth) return {};
    Gemm part = *this;
    part.depth = std::min(most, depth - first);
    part.a = a.from(0, first);
    part.b = b.from(first, 0);
    part.adds = adds || first > 0;
    return part;
  }
  Factor result() const { return {.data = c, .row_stride = c_stride, .column_stride = 1}; }
  bool is_empty() const { return rows == 0; }
};

/// Enough for this product and for any part of it.
int64_t scratch_floats(const Gemm& gemm);

/// The scratch memory starts on a cache line.
void multiply(const Gemm& gemm, float* scratch);

}  // namespace graft::cpu
