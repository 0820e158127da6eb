#pragma once

#include <cstdint>
#include <span>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/matmul/lookahead.h"

namespace graft::cpu {

/// The floats in 128 bits, the part of a vector within which every instruction set shuffles cheaply.
inline constexpr int64_t quad = 4;

/// A B of this size is often in the L2 cache already, as in a recurrent layer.
inline constexpr int64_t most_floats_of_small_b = 256 * 1024;

/// The highest tile with which `multiply_streams` takes a B that is not transposed.
inline constexpr int most_rows_untransposed = 4;

/// The size of the fewest, about equal parts of at most `most`. Both are multiples of the unit.
constexpr int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
  return round_up(divide_up(whole, divide_up(whole, most)), unit);
}

/// For rows of this length in a copy: an odd number of cache lines, which spreads them over all sets of a
/// cache.
constexpr int64_t spread_stride(int64_t floats) {
  return (divide_up(floats, floats_in_line) | 1) * floats_in_line;
}

/// B as `pack_panel` leaves it.
constexpr Factor packed_panel(const float* packed, int64_t columns, int64_t lanes) {
  return {.data = packed, .row_stride = round_up(columns, lanes), .column_stride = 1};
}

/// A panel whose elements are found through tables of offsets, as the windows of a convolution are:
///
///     c[row.c + j] = sum over the steps of a[row.a + step.a] * b[step.b + j]
struct GatheredPanel {
  // Without defaults, so that a table costs nothing before it is filled.
  struct Row {
    int64_t a;
    int64_t c;
  };
  struct Step {
    int64_t a;
    int64_t b;
  };

  std::span<const Row> rows;
  int64_t columns = 0;
  std::span<const Step> steps;
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  bool adds = false;
};

/// A matrix and where to write it, by rows.
struct MatrixCopy {
  Factor from;
  int64_t rows = 0;
  int64_t columns = 0;
  float* to = nullptr;
  int64_t to_stride = 0;
};

/// Which neighbours share 32 bits in a copy as pairs of bf16: those of two rows, or of two columns.
enum class Pairing : uint8_t { rows, columns };

/// The inner loops of a matmul, for one instruction set. Each keeps a tile of C in registers, and goes down
/// all the rows of a panel of a few columns. Copies take any type of factor, and others only f32 unless they
/// say so.
struct GemmKernels {
  int64_t lanes = 0;

  /// Outer products: an element of A times a row of B. B's rows must be readable up to a whole vector.
  void (*outer_panel)(const Gemm& panel, Lookahead& next) = nullptr;
  int64_t outer_columns = 0;  ///< The most that such a panel has.
  int64_t outer_rows = 0;     ///< Of its tiles, if it has that many.
  /// Copies B into rows of whole vectors, one after another.
  void (*pack_panel)(const Gemm& panel, float* packed) = nullptr;
  /// Both of these, with any type of B. Where it can, the first tile makes the copy on its way.
  void (*pack_and_multiply)(const Gemm& panel, float* packed, Lookahead& next) = nullptr;
  /// As `outer_panel`, with the same limits.
  void (*gathered_panel)(const GatheredPanel& panel, Lookahead& next) = nullptr;
  /// Writes nothing past the end of a row.
  void (*copy)(const MatrixCopy& copy) = nullptr;

  /// As `outer_panel`, where each element of A and B is a pair of bf16 that are neighbours along the depth.
  void (*pair_panel)(const Gemm& panel, Lookahead& next) = nullptr;
  /// Rounds a matrix that is not transposed, and pairs an odd end with 0. Writes whole, aligned vectors.
  void (*copy_pairs)(const MatrixCopy& copy, Pairing pairing) = nullptr;

  /// A whole product of few rows, with any type of B. A is not transposed. Unless B is, the columns are whole
  /// vectors, and the rows one tile.
  void (*multiply_streams)(const Gemm& gemm) = nullptr;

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
