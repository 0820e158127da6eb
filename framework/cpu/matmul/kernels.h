#pragma once

#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/matmul/lookahead.h"

namespace graft::cpu {

/// The floats in 128 bits, the part of a vector within which every instruction set shuffles cheaply.
inline constexpr int64_t quad = 4;

/// The size of the fewest, about equal parts of at most `most`. Both are multiples of the unit.
constexpr int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
  return round_up(divide_up(whole, divide_up(whole, most)), unit);
}

/// The inner loops of a matmul, for one instruction set. Each keeps a tile of C in registers, and goes down
/// all the rows of a panel of a few columns.
struct GemmKernels {
  int64_t lanes = 0;

  /// Outer products: an element of A times a row of B. B's rows must be readable up to a whole vector.
  void (*outer_panel)(const Gemm& panel, Lookahead& next) = nullptr;
  int64_t outer_columns = 0;  ///< The most that such a panel has.
  int64_t outer_rows = 0;     ///< Of its tiles, if it has that many.
  /// Copies B into rows of whole vectors, one after another.
  void (*pack_panel)(const Gemm& panel, float* packed) = nullptr;

  /// Dot products: a row of A times a column of a transposed B. The depth is a whole number of quads.
  void (*dot_panel)(const Gemm& panel, const float* packed_a, Lookahead& next) = nullptr;
  int64_t dot_columns = 0;  ///< Exactly what such a panel has.
  int64_t dot_rows = 0;     ///< Of its tiles.
  /// Copies A into the order in which `dot_panel` reads it.
  void (*pack_quads)(const Gemm& gemm, float* packed) = nullptr;
};

/// For the best instruction set that may be used.
const GemmKernels& gemm_kernels();

}  // namespace graft::cpu
