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
struct Matmul {
  struct Axis {
    size_t iterator = 0;
    int64_t extent = 0;
  };

  Matrix a;
  Matrix b;
  Matrix c;
  double factor = 1;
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

template <class AccessType>
struct MatmulOperands {
  AccessType& a;
  AccessType& b;
};

/// The operands within what `matmul_value` gave, for a pass that builds or changes a matmul.
MatmulOperands<Access> matmul_operands(Expr& value);
MatmulOperands<const Access> matmul_operands(const Expr& value);

}  // namespace graft::ir
