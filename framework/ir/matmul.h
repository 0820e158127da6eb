#pragma once

#include <optional>

#include "framework/ir/code.h"

namespace graft::ir {

/// One of the three matrices of a matmul, within one batch. One of its strides is 1.
struct Matrix {
  const Access& access;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  int64_t elements() const { return rows * columns; }
  /// Whether it lies in memory column by column.
  bool is_transposed() const { return column_stride != 1; }
  /// The stride that is not 1, as BLAS calls it.
  int64_t leading_dimension() const { return is_transposed() ? column_stride : row_stride; }
};

/// An assignment whose engine is matmul, by the names of its parts. It points into that assignment.
///
///     c[batch..., m, n] += a[batch..., m, k] * b[batch..., k, n] * factor
///
/// The pass `precision` makes two more forms:
///
///     c[batch..., m, n] += to_bf16(a[batch..., m, k]) * to_bf16(b[batch..., k, n]) * factor
///     c[m, n] += a[m, k] * b[n, k] * (factor * row_scale[m] * column_scale[n])
struct Matmul {
  struct Axis {
    size_t iterator = 0;
    int64_t extent = 0;
  };

  struct ResultScales {
    const Access& of_rows;
    const Access& of_columns;
  };

  Matrix a;
  Matrix b;
  Matrix c;
  double factor = 1;
  bool rounds_to_bf16 = false;
  /// With them, A and B are quantised, as ir/quantise.h describes.
  std::optional<ResultScales> scales;
  /// How many iterators come before m. A or B may stay the same along one of them.
  size_t batch_axes = 0;
  Axis m;
  Axis n;
  Axis k;

  bool is_batched() const { return batch_axes > 0; }
};

/// Nothing for any other engine.
std::optional<Matmul> as_matmul(const Assignment& assignment);

/// The right side of a matmul: a * b * factor.
Expr matmul_value(Access a, Access b, double factor);

/// Makes what `matmul_value` gave round both operands.
void round_operands_to_bf16(Expr& value);

/// Makes what `matmul_value` gave scale each row and each column of the result.
void scale_result(Expr& value, Access row_scale, Access column_scale);

template <class AccessType>
struct MatmulOperands {
  AccessType& a;
  AccessType& b;
};

/// The operands within a matmul's value, for a pass that builds or changes one.
MatmulOperands<Access> matmul_operands(Expr& value);
MatmulOperands<const Access> matmul_operands(const Expr& value);

}  // namespace graft::ir
