#include "ops/detail/axes.h"

#include <limits>

namespace graft::detail {

Indices replaced(Indices indices, size_t axis, const Indices& others) {
  indices.insert(indices.erase(indices.begin() + static_cast<ptrdiff_t>(axis)), others.begin(), others.end());
  return indices;
}

Shape with_axes(const Shape& shape, const Row& axes) {
  const auto output = axes.begin() + std::ssize(shape.batch);
  const auto input = output + std::ssize(shape.output);
  return {.batch = Row(axes.begin(), output), .input = Row(input, axes.end()), .output = Row(output, input)};
}

Shape with_new_axis(const OpCall& call, const Tensor& t, int axis, const Size& size) {
  const auto rank = static_cast<int>(t.rank()) + 1;
  if (axis < -rank || axis >= rank) call.fail(text("the result has no axis ", axis));
  // After a batch row, the last axis is one of features, not a second batch axis.
  Shape shape = t.shape();
  const bool has_only_batch_axes = shape.rank() == shape.batch.size();
  const bool comes_last = axis == -1 || axis == rank - 1;
  if (!has_only_batch_axes || !comes_last) return shape.inserted(axis, size);
  shape.output.emplace_back(size);
  return shape;
}

Indices broadcast_indices(OpCall& call, const Sizes& own, const Sizes& to, const Indices& element,
                          const std::function<std::string(size_t axis)>& describe) {
  const size_t missing = to.size() - own.size();
  Indices indices(own.size(), Index(0));
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1) continue;
    call.require_equal(describe(axis), own[axis], to[missing + axis]);
    indices[axis] = element[missing + axis];
  }
  return indices;
}

Grouping::Grouping(const OpCall& call, const Tensor& t, const ReduceOptions& along)
    : element(iterate(t.sizes())), shape(t.shape()), group(element) {
  std::vector<bool> is_reduced(t.rank(), along.axes.empty());
  for (const int axis : along.axes) {
    if (is_reduced[call.axis(t, axis)]) call.fail(text("axis ", axis, " is named twice"));
    is_reduced[call.axis(t, axis)] = true;
  }
  for (size_t axis = t.rank(); axis-- > 0;) {
    if (!is_reduced[axis]) continue;
    count = count * t.sizes()[axis];
    shape = shape.replaced(static_cast<int>(axis), along.keep_axes ? Row{Axis(1)} : Row{});
    group = replaced(group, axis, along.keep_axes ? Indices{Index(0)} : Indices{});
  }
}

Expr position_if_best(const Expr& value, const Expr& best, const Index& index) {
  const Expr is_nan = value != value;  // NOLINT(misc-redundant-expression)
  return select((value == best) + is_nan, position(index), std::numeric_limits<double>::infinity());
}

}  // namespace graft::detail
