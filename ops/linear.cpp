#include "ops/linear.h"

#include <algorithm>
#include <optional>

#include "framework/shape/logic.h"
#include "framework/tensor/open_shape.h"
#include "ops/detail/axes.h"
#include "ops/detail/bias.h"
#include "ops/detail/common_type.h"
#include "ops/reshape.h"

namespace graft {
namespace {

using namespace detail;

constexpr size_t matrix_rank = 2;

// What is known of an operand. Data is closed first: its open bias must not be given an input row, as a
// weight would be. A vector could also be a weight's scale, so the caller says how many axes it takes to be
// data.
OpenShape shape_unless_weight(const Tensor& t, size_t rank_of_data) {
  const bool is_data = !known_shape(t).input && rank_of_data_behind(t) >= rank_of_data;
  return is_data ? OpenShape::exactly(t.shape()) : known_shape(t);
}

// Whether "@" is meant, which contracts a's input row with b's output row, and not NumPy's product.
bool composes(const OpenShape& a, const OpenShape& b) {
  if (!a.input) return true;
  if (!a.input->empty()) return !b.output || b.output->size() == a.input->size();
  const bool has_scalar = (a.is_closed() && a.known_rank() == 0) || (b.is_closed() && b.known_rank() == 0);
  const bool is_outer_product = b.output && b.output->empty() && b.input.known_rank() > 0;
  return has_scalar || is_outer_product;
}

Row leading_axes(const Tensor& t) {
  const Row axes = t.shape().axes();
  return {axes.begin(), axes.end() - static_cast<ptrdiff_t>(matrix_rank)};
}

// [..., rows, inner] by [..., inner, columns]. No einsum, as the leading axes broadcast.
Tensor multiply_stacks(OpCall call, const Tensor& a, const Tensor& b) {
  const std::optional<Row> leading = shape::broadcast(leading_axes(a), leading_axes(b));
  if (!leading) call.fail("the axes before the last two do not broadcast");
  call.require_equal("the second operand's number of rows", b.size(-2), a.size(-1));

  const Sizes stack_sizes = Shape{.output = *leading}.sizes();
  const Indices stack = iterate(stack_sizes);
  const Index row = iterate(a.size(-2));
  const Index inner = iterate(a.size(-1));
  const Index column = iterate(b.size(-1));
  const auto element = [](Indices indices, const Index& first, const Index& second) {
    indices.push_back(first);
    indices.push_back(second);
    return indices;
  };
  const auto matrix_of = [&](const Tensor& operand) {
    const Sizes own = Shape{.output = leading_axes(operand)}.sizes();
    return broadcast_indices(call, own, stack_sizes, stack,
                             [](size_t) { return "the size of a leading axis"; });
  };
  const Indices of_a = element(matrix_of(a), row, inner);
  const Indices of_b = element(matrix_of(b), inner, column);

  Row axes = *leading;
  axes.push_back(a.shape().axes()[a.rank() - matrix_rank]);
  axes.push_back(b.shape().axes().back());
  const Tensor& with_more_axes = a.rank() >= b.rank() ? a : b;
  return call.make({.shape = with_axes(with_more_axes.shape(), axes),
                    .projections = {element(stack, row, column), of_a, of_b},
                    .type = common_type({a, b}),
                    .forward = multiply_add});
}

// A parameter's shape is not closed for this. One that leaves out its output row is taken for a matrix.
size_t rank_as_right_operand(const Tensor& t) {
  if (t.kind() != TensorKind::parameter) return t.rank();
  const OpenShape known = known_shape(t);
  return known.output ? known.known_rank() : matrix_rank;
}

Tensor multiply_as_numpy(const OpCall& call, const Tensor& a, const Tensor& b) {
  const auto by_spec = [&](const char* spec) {
    return call.make({.logic = spec, .type = common_type({a, b}), .forward = multiply_add});
  };
  const size_t rank = rank_as_right_operand(b);
  if (rank < matrix_rank) return by_spec("...k,k->...");
  if (rank == matrix_rank) return by_spec("...k,kj->...j");
  if (a.rank() < matrix_rank) return by_spec("k,...kj->...j");
  return multiply_stacks(call, a, b);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Where where) {
  const OpCall call("matmul", {a, b}, where);
  const OpenShape right = known_shape(b);
  const bool b_is_plain_matrix = right.batch.known_rank() == 0 && right.output.known_rank() == matrix_rank;
  const OpenShape left = shape_unless_weight(a, b_is_plain_matrix ? 1 : matrix_rank);
  if (!composes(left, right)) return multiply_as_numpy(call, a, b);
  return call.make({.logic = "@", .type = common_type({a, b}), .forward = multiply_add});
}

Tensor transpose(const Tensor& t, Where where) {
  const OpCall call("transpose", {t}, where);
  const OpenShape known = shape_unless_weight(t, matrix_rank);
  const auto has_both_axes = [&](auto row) { return (known.*row).known_rank() == matrix_rank; };
  const bool is_matrix = known.is_closed() && known.known_rank() == matrix_rank;
  if (is_matrix && std::ranges::any_of(shape::rows, has_both_axes)) return swap_axes(t, 0, 1, where);
  return call.rearrange({.logic = "T", .type = t.type(), .forward = copy});
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, Where where) {
  const Tensor product =
      OpCall("linear", {x, weight}, where).make({.logic = "...i,oi->...o", .forward = multiply_add});
  return add_bias("...o,o->...o", product, bias, where);
}

}  // namespace graft
