#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/base/element_type.h"

namespace graft::cpu::int8 {

/// Some rows to rotate and round, as ir/quantise.h defines it, into the order of layout.h.
struct Quantising {
  /// Its number in the whole matrix. The three pointers are to this row.
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  int levels = 0;

  /// f32, bf16 or f16. One of the strides is 1.
  const std::byte* source = nullptr;
  ElementType type = ElementType::f32;
  int64_t row_stride = 0;
  int64_t depth_stride = 0;

  /// For panels too, it points to where the row would start if the rows lay one after another.
  std::byte* values = nullptr;
  bool in_panels = false;
  /// The room that each row has.
  int64_t row_bytes = 0;
  float* scales = nullptr;

  Quantising with_rows(int64_t first, int64_t count) const {
    Quantising part = *this;
    part.first_row += first;
    part.rows = count;
    part.source += first * row_stride * size_of(type);
    part.values += first * row_bytes;
    part.scales += first;
    return part;
  }
};

int64_t scratch_bytes(const Quantising& job);

/// On one thread. The scratch memory starts on a cache line.
void quantise(const Quantising& job, std::byte* scratch);

}  // namespace graft::cpu::int8
