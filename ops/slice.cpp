#include "ops/slice.h"

#include "ops/detail/axes.h"

namespace graft {
namespace {

using namespace detail;

Size from_start(const Size& position, const Size& size) {
  return position.is_number() && position.number() < 0 ? position + size : position;
}

// `length` positions of an axis, from `start` on and `step` apart.
struct Stretch {
  Index start;
  Size length;
  int64_t step = 1;
};

Tensor take(const OpCall& call, const Tensor& t, int axis, const Stretch& stretch) {
  const size_t along = call.axis(t, axis);
  const Shape shape = t.shape().replaced(axis, {Axis(stretch.length, t.shape().axes()[along].label)});
  const Indices element = iterate(shape.sizes());
  const Indices source = replaced(element, along, {stretch.start + stretch.step * element[along]});
  return call.rearrange(
      {.shape = shape, .projections = {element, source}, .type = t.type(), .forward = copy});
}

std::vector<Tensor> take_parts(OpCall call, const Tensor& t, const Sizes& lengths, int axis) {
  Size total = 0;
  for (const Size& length : lengths) {
    call.require_at_least("a part's length", length, 0);
    total = total + length;
  }
  call.require_equal("the parts' total length", total, t.sizes()[call.axis(t, axis)]);
  std::vector<Tensor> parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(take(call, t, axis, {.start = start, .length = length}));
    start = start + length;
  }
  return parts;
}

}  // namespace

Tensor slice(const Tensor& t, int axis, const Range& range, Where where) {
  OpCall call("slice", {t}, where);
  const Size size = t.sizes()[call.axis(t, axis)];
  const Size start = from_start(range.start, size);
  const Size stop = from_start(range.stop.value_or(size), size);
  call.require_at_least("the step", range.step, 1);
  call.require_at_least("the start", start, 0);
  call.require_at_most("the start", start, stop);
  call.require_at_most("the stop", stop, size);
  const Size length = (stop - start + range.step - 1) / range.step;
  return take(call, t, axis, {.start = start, .length = length, .step = range.step});
}

Tensor slice_at(const Tensor& t, int axis, const Tensor& start, const Size& length, Where where) {
  OpCall call("slice_at", {t}, where);
  call.require_integers(start);
  call.require_rank(start, 0, "a scalar");
  call.require_at_least("the length", length, 0);
  call.require_at_most("the length", length, t.sizes()[call.axis(t, axis)]);
  return take(call, t, axis, {.start = lookup(start), .length = length});
}

Tensor pick(const Tensor& t, int axis, const Size& position, Where where) {
  OpCall call("pick", {t}, where);
  const Grouping by(call, t, {.axes = {axis}});
  const Size index = from_start(position, by.count);
  call.require_at_least("the position", index, 0);
  call.require_at_most("the position", index, by.count - 1);
  return call.rearrange({.shape = by.shape,
                         .projections = {by.group, replaced(by.element, call.axis(t, axis), {index})},
                         .type = t.type(),
                         .forward = copy});
}

Tensor flip(const Tensor& t, int axis, Where where) {
  const OpCall call("flip", {t}, where);
  const Size size = t.sizes()[call.axis(t, axis)];
  return take(call, t, axis, {.start = size - 1, .length = size, .step = -1});
}

std::vector<Tensor> split(const Tensor& t, const Sizes& lengths, int axis, Where where) {
  return take_parts(OpCall("split", {t}, where), t, lengths, axis);
}

std::vector<Tensor> chunk(const Tensor& t, int64_t count, int axis, Where where) {
  OpCall call("chunk", {t}, where);
  call.require_at_least("the number of parts", count, 1);
  const Size length = call.divided("the axis", t.sizes()[call.axis(t, axis)], count);
  return take_parts(call, t, Sizes(static_cast<size_t>(count), length), axis);
}

}  // namespace graft
