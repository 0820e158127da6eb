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

// The access in `x[...]` or in `to_bf16(x[...])`.
template <class Operand>
auto& access_of(Operand& operand) {
  return operand.is_load() ? operand.access : operand.args.front().access;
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
  Matmul matmul{.a = matrix_over(a, m, k),
                .b = matrix_over(b, k, n),
                .c = matrix_over(assignment.target, m, n),
                .factor = factor.number,
                .rounds_to_bf16 = assignment.value.left().left().op == Op::to_bf16,
                .batch_axes = m.iterator,
                .m = m,
                .n = n,
                .k = k};
  if (!factor.is_constant()) {
    const Expr& for_row = factor.left();
    matmul.factor = for_row.left().number;
    matmul.scales.emplace(
        Matmul::ResultScales{.of_rows = for_row.right().access, .of_columns = factor.right().access});
  }
  return matmul;
}

Expr matmul_value(Access a, Access b, double factor) {
  Expr a_times_b = call(Op::mul, load(std::move(a)), load(std::move(b)));
  return call(Op::mul, std::move(a_times_b), constant(factor));
}

void round_operands_to_bf16(Expr& value) {
  for (Expr& operand : value.left().args) operand = call(Op::to_bf16, std::move(operand));
}

void scale_result(Expr& value, Access row_scale, Access column_scale) {
  Expr for_row = call(Op::mul, std::move(value.right()), load(std::move(row_scale)));
  value.right() = call(Op::mul, std::move(for_row), load(std::move(column_scale)));
}

MatmulOperands<Access> matmul_operands(Expr& value) {
  Expr& a_times_b = value.left();
  return {.a = access_of(a_times_b.left()), .b = access_of(a_times_b.right())};
}

MatmulOperands<const Access> matmul_operands(const Expr& value) {
  const Expr& a_times_b = value.left();
  return {.a = access_of(a_times_b.left()), .b = access_of(a_times_b.right())};
}

}  // namespace graft::ir
