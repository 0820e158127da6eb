#include "ops/reshape.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/shape/alignment.h"
#include "ops/detail/axes.h"

namespace graft {
namespace {

using namespace detail;

Row row_of(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

// With the size that is `inferred`, if one is, worked out from the number of elements.
Row completed(const OpCall& call, Row axes, const Size& elements) {
  Size known = 1;
  Axis* open = nullptr;
  for (Axis& axis : axes) {
    if (axis.size != inferred) {
      known = known * axis.size;
      continue;
    }
    if (open != nullptr) call.fail("only one size can be inferred");
    open = &axis;
  }
  if (open == nullptr) return axes;
  if (known == 0) call.fail("no size can be inferred beside one of 0");
  open->size = elements / known;
  return axes;
}

Tensor view(OpCall call, const Tensor& t, const Shape& shape) {
  call.require_equal("the number of elements in " + to_string(shape), shape.elements(), t.shape().elements());
  return call.rearrange(
      {.shape = shape, .type = t.type(), .forward = [&](const Slots& s) { s.v = s.v1.reshaped(shape); }});
}

// How many of the new axes make up the old batch row, or else the longest possible start of it: `n,t|12`
// reshaped to [n * t, 3, 4] keeps one batch axis.
ptrdiff_t batch_rank(const Row& batch, const Row& axes) {
  const auto span = [](const Row& row, ptrdiff_t count) {
    return Shape{.output = Row(row.begin(), row.begin() + count)}.elements();
  };
  for (ptrdiff_t old = std::ssize(batch); old > 0; --old) {
    if (old <= std::ssize(axes) && span(axes, old) == span(batch, old)) return old;
    for (ptrdiff_t count = 1; count <= std::ssize(axes); ++count) {
      if (span(axes, count) == span(batch, old)) return count;
    }
  }
  return 0;
}

Tensor reorder(const OpCall& call, const Tensor& t, const std::vector<int>& order) {
  const Row old_axes = t.shape().axes();
  const Indices element = iterate(t.sizes());
  std::vector<bool> is_taken(t.rank());
  Row axes;
  Indices moved;
  for (const int number : order) {
    const size_t axis = call.axis(t, number);
    is_taken[axis] = true;
    axes.push_back(old_axes[axis]);
    moved.push_back(element[axis]);
  }
  if (order.size() != t.rank() || std::ranges::count(is_taken, false) > 0) {
    call.fail(text("the order [", join(order, ","), "] must name each axis once"));
  }
  return call.rearrange({.shape = with_axes(t.shape(), axes),
                         .projections = {moved, element},
                         .type = t.type(),
                         .forward = copy});
}

// Whether each row broadcasts to the target's.
bool stretches_to(const Shape& source, const Shape& target) {
  const auto fits = [](const Axis& joined, const Axis& wanted) {
    return wanted.size != 1 || joined.size == 1;
  };
  for (const auto row : {&Shape::batch, &Shape::input, &Shape::output}) {
    const auto joined = shape::broadcast(source.*row, target.*row);
    if (!joined || !std::ranges::equal(*joined, target.*row, fits)) return false;
  }
  return true;
}

}  // namespace

Tensor reshape(const Tensor& t, const Shape& shape, Where where) {
  const OpCall call("reshape", {t}, where);
  return view(call, t, with_axes(shape, completed(call, shape.axes(), t.shape().elements())));
}

Tensor reshape(const Tensor& t, const Sizes& sizes, Where where) {
  const OpCall call("reshape", {t}, where);
  const Row axes = completed(call, row_of(sizes), t.shape().elements());
  const auto output = axes.begin() + batch_rank(t.shape().batch, axes);
  return view(call, t, {.batch = Row(axes.begin(), output), .output = Row(output, axes.end())});
}

Tensor flatten(const Tensor& t, int first, int last, Where where) {
  const OpCall call("flatten", {t}, where);
  const auto from = static_cast<int>(call.axis(t, first));
  const auto to = static_cast<int>(call.axis(t, last));
  if (from > to) call.fail(text("axis ", first, " comes after axis ", last));
  Shape shape = t.shape();
  Size merged = t.size(from);
  for (int axis = to; axis > from; --axis) {
    merged = merged * t.size(axis);
    shape = shape.replaced(axis, {});
  }
  return view(call, t, shape.replaced(from, {merged}));
}

Tensor unflatten(const Tensor& t, int axis, const Sizes& sizes, Where where) {
  const OpCall call("unflatten", {t}, where);
  const Size whole = t.sizes()[call.axis(t, axis)];
  return view(call, t, t.shape().replaced(axis, completed(call, row_of(sizes), whole)));
}

Tensor squeeze(const Tensor& t, int axis, Where where) {
  OpCall call("squeeze", {t}, where);
  call.require_equal(text("the size of axis ", axis), t.sizes()[call.axis(t, axis)], 1);
  return view(call, t, t.shape().replaced(axis, {}));
}

Tensor unsqueeze(const Tensor& t, int axis, Where where) {
  const OpCall call("unsqueeze", {t}, where);
  Shape shape = with_new_axis(call, t, axis, 1);
  const bool had_only_batch_axes = t.rank() > 0 && t.rank() == t.shape().batch.size();
  if (had_only_batch_axes && !shape.output.empty()) shape.output.back().makes_column = true;
  return view(call, t, shape);
}

Tensor permute(const Tensor& t, const std::vector<int>& order, Where where) {
  return reorder(OpCall("permute", {t}, where), t, order);
}

Tensor swap_axes(const Tensor& t, int a, int b, Where where) {
  const OpCall call("swap_axes", {t}, where);
  std::vector<int> order(t.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[call.axis(t, a)], order[call.axis(t, b)]);
  return reorder(call, t, order);
}

Tensor broadcast_to(const Tensor& t, const Shape& shape, Where where) {
  const OpCall call("broadcast_to", {t}, where);
  Shape source = t.shape();
  if (!stretches_to(source, shape)) source = shape::in_rows_of(source, shape);
  if (!stretches_to(source, shape)) call.fail("it does not broadcast to " + to_string(shape));
  return call.rearrange(
      {.shape = shape, .type = t.type(), .forward = [&](const Slots& s) { s.v = s.v1.reshaped(source); }});
}

}  // namespace graft
