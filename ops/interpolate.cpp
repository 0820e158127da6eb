// Small tables say which old positions each new one reads, and with what weights. They are computed in f32 by
// PyTorch's formulas, so that both round to the same positions.
#include "ops/interpolate.h"

#include "ops/detail/axes.h"
#include "ops/detail/resized.h"
#include "ops/detail/window.h"

namespace graft {
namespace {

using namespace detail;

// One spatial axis, before and after.
struct ResizedAxis {
  ResizedAxis(const OpCall& of, const Tensor& x, size_t axis, const Shape& shape)
      : call(of),
        graph(x.graph()),
        old_size(x.sizes()[axis]),
        new_size(shape.sizes()[axis]),
        place(iterate(new_size)) {}

  Expr scale() const { return Expr(old_size) / new_size; }

  // Where the centre of a new pixel lies among those of the old ones.
  Expr old_position(bool align_corners) const {
    if (align_corners) return position(place) * (Expr(old_size - 1) / max(Expr(new_size - 1), 1));
    return relu((position(place) + 0.5) * scale() - 0.5);
  }

  Tensor table(ElementType type, const Expr& entry) const {
    return make_table(call, graph, {new_size}, type, [&](const Slots& s) { s.v(place) = entry; });
  }

  // Rounded down, and kept on the old axis.
  Tensor positions(const Expr& wanted) const { return table(ElementType::i32, min(wanted, old_size - 1)); }

  const OpCall& call;
  Graph graph;
  Size old_size;
  Size new_size;
  Index place;  // Runs over the new axis.
};

Tensor take_nearest_along(const OpCall& call, const Tensor& x, size_t axis, const Shape& final_shape) {
  const ResizedAxis along(call, x, axis, final_shape);
  const Tensor nearest = along.positions(position(along.place) * along.scale());
  const Shape shape = x.shape().replaced(static_cast<int>(axis), {final_shape.axes()[axis]});
  const Indices element = replaced(iterate(shape.sizes()), axis, {along.place});
  const auto forward = [&](const Slots& s) {
    s.v.at(element) = s.v1.at(replaced(element, axis, {lookup(s.v2(along.place))}));
  };
  return call.make({.operands = {x, nearest}, .shape = shape, .type = x.type(), .forward = forward});
}

Tensor blend_along(const OpCall& call, const Tensor& x, size_t axis, const Shape& final_shape,
                   bool align_corners) {
  const ResizedAxis along(call, x, axis, final_shape);
  const Index& place = along.place;
  const Tensor centre = along.table(ElementType::f32, along.old_position(align_corners));
  const Tensor left = along.positions(centre.value()(place));
  const Tensor right = along.positions(left.value()(place) + 1);
  const Tensor right_share = along.table(ElementType::f32, centre.value()(place) - left.value()(place));

  const Shape shape = x.shape().replaced(static_cast<int>(axis), {final_shape.axes()[axis]});
  const Indices element = replaced(iterate(shape.sizes()), axis, {place});
  const Indices at_left = replaced(element, axis, {lookup(left.value()(place))});
  const Indices at_right = replaced(element, axis, {lookup(right.value()(place))});
  const Place share = right_share.value()(place);
  const auto forward = [&](const Slots& s) {
    s.v.at(element) = (1 - share) * s.v1.at(at_left) + share * s.v1.at(at_right);
  };
  // Derived code would look up both neighbours again in each statement.
  const auto backprop = [&](const Slots& s) {
    s.g1.at(at_left) += (1 - share) * s.g.at(element);
    s.g1.at(at_right) += share * s.g.at(element);
  };
  return call.make(
      {.operands = {x, left, right, right_share}, .shape = shape, .forward = forward, .backprop = backprop});
}

// The last axis is the slowest to resize, as its lookups move single elements and not rows. So its turn comes
// when the image is smallest: after the axes that are known to shrink, and before the others. Those that keep
// their size need no turn.
std::vector<size_t> resizing_order(const Sizes& old_sizes, const Sizes& new_sizes) {
  const size_t last = old_sizes.size() - 1;
  std::vector<size_t> order{last};
  for (size_t axis = first_spatial_axis; axis < last; ++axis) {
    const Size growth = new_sizes[axis] - old_sizes[axis];
    if (growth == 0) continue;
    const bool shrinks = growth.is_number() && growth.number() < 0;
    order.insert(shrinks ? order.begin() : order.end(), axis);
  }
  return order;
}

}  // namespace

Tensor interpolate(const Tensor& x, const Sizes& sizes, const InterpolateOptions& options, Where where) {
  OpCall call("interpolate", {x}, where);
  const Shape shape = resized(call, x, sizes);
  const bool takes_nearest = options.mode == Interpolation::nearest;
  if (takes_nearest && options.align_corners) call.fail("align_corners needs Interpolation::linear");
  Tensor result = x;
  for (const size_t axis : resizing_order(x.sizes(), shape.sizes())) {
    result = takes_nearest ? take_nearest_along(call, result, axis, shape)
                           : blend_along(call, result, axis, shape, options.align_corners);
  }
  return result;
}

}  // namespace graft
