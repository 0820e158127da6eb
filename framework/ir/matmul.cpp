#include "framework/ir/matmul.h"

#include <utility>

namespace graft::ir {
namespace {

Matrix matrix_over(const Access& access, Matmul::Axis rows, Matmul::Axis columns) {
  return {.access = access,
          .rows = rows.extent,
          .columns = columns.extent,
          .row_stride = stride_along(access, rows.iterator),
          .column_stride = stride_along(access, columns.iterator)};
}

}  // namespace

std::optional<Matmul> as_matmul(const Assignment& assignment) {
  if (assignment.engine != Engine::matmul) return std::nullopt;
  const auto axis = [&](size_t iterator) {
    return Matmul::Axis{.iterator = iterator, .extent = assignment.space[iterator]};
  };
  const Matmul::Axis k = axis(assignment.space.size() - 1);
  const Matmul::Axis n = axis(k.iterator - 1);
  const Matmul::Axis m = axis(n.iterator - 1);
  const auto [a, b] = matmul_operands(assignment.value);
  const Expr& factor = assignment.value.right();
  return Matmul{.a = matrix_over(a, m, k),
                .b = matrix_over(b, k, n),
                .c = matrix_over(assignment.target, m, n),
                .factor = factor.number,
                .batch_axes = m.iterator,
                .m = m,
                .n = n,
                .k = k};
}

Expr matmul_value(Access a, Access b, double factor) {
  Expr a_times_b = call(Op::mul, load(std::move(a)), load(std::move(b)));
  return call(Op::mul, std::move(a_times_b), constant(factor));
}

MatmulOperands<Access> matmul_operands(Expr& value) {
  Expr& a_times_b = value.left();
  return {.a = a_times_b.left().access, .b = a_times_b.right().access};
}

MatmulOperands<const Access> matmul_operands(const Expr& value) {
  const Expr& a_times_b = value.left();
  return {.a = a_times_b.left().access, .b = a_times_b.right().access};
}

}  // namespace graft::ir
