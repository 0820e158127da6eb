// Resizes one axis at a time. Small tables say which old positions each new one reads, and with what weights.
// They are computed in f32 by PyTorch's formulas, so that both round to the same positions.
#include "ops/interpolate.h"

#include "ops/detail/axes.h"
#include "ops/detail/resized.h"
#include "ops/detail/window.h"

namespace graft {
namespace {

using namespace detail;

class AxisResizer {
 public:
  AxisResizer(const OpCall& call, const Tensor& x, size_t axis, const Shape& final_shape)
      : call_(call),
        x_(x),
        axis_(axis),
        old_size_(x.sizes()[axis]),
        new_size_(final_shape.sizes()[axis]),
        shape_(x.shape().replaced(static_cast<int>(axis), {final_shape.axes()[axis]})),
        element_(iterate(shape_.sizes())),
        place_(element_[axis]) {}

  Tensor nearest() const {
    const Tensor source = positions(position(place_) * ratio(old_size_, new_size_));
    const auto forward = [&](const Slots& s) { s.v.at(element_) = s.v1.at(looked_up(s.v2)); };
    return call_.make({.operands = {x_, source}, .shape = shape_, .type = x_.type(), .forward = forward});
  }

  Tensor linear(bool align_corners) const {
    const Tensor centre = table(ElementType::f32, old_position(align_corners));
    const Tensor left = positions(centre.value()(place_));
    const Tensor right = positions(left.value()(place_) + 1);
    const Tensor right_share = table(ElementType::f32, centre.value()(place_) - left.value()(place_));
    const auto forward = [&](const Slots& s) {
      const Place share = s.value(4)(place_);
      s.v.at(element_) = (1 - share) * s.v1.at(looked_up(s.v2)) + share * s.v1.at(looked_up(s.v3));
    };
    return call_.make({.operands = {x_, left, right, right_share}, .shape = shape_, .forward = forward});
  }

 private:
  static Expr ratio(const Expr& a, const Expr& b) { return a / b; }

  // Where the centre of a new pixel lies among those of the old ones.
  Expr old_position(bool align_corners) const {
    if (align_corners) return position(place_) * ratio(old_size_ - 1, max(Expr(new_size_ - 1), 1));
    return relu((position(place_) + 0.5) * ratio(old_size_, new_size_) - 0.5);
  }

  Tensor table(ElementType type, const Expr& entry) const {
    return make_table(call_, x_.graph(), {new_size_}, type, [&](const Slots& s) { s.v(place_) = entry; });
  }

  // Rounded down, and kept on the axis.
  Tensor positions(const Expr& wanted) const { return table(ElementType::i32, min(wanted, old_size_ - 1)); }

  Indices looked_up(const Place& sources) const {
    return replaced(element_, axis_, {lookup(sources(place_))});
  }

  const OpCall& call_;
  Tensor x_;
  size_t axis_;
  Size old_size_;
  Size new_size_;
  Shape shape_;
  Indices element_;  // Runs over the result.
  Index place_;      // Its position on the axis.
};

// The last axis is the slowest to resize, as its lookups move single elements and not rows. So its turn comes
// when the image is smallest: after the axes that are known to shrink, and before the others.
std::vector<size_t> resizing_order(const Sizes& old_sizes, const Sizes& new_sizes) {
  const size_t last = old_sizes.size() - 1;
  std::vector<size_t> order{last};
  for (size_t axis = first_spatial_axis; axis < last; ++axis) {
    const Size growth = new_sizes[axis] - old_sizes[axis];
    const bool shrinks = growth.is_number() && growth.number() < 0;
    order.insert(shrinks ? order.begin() : order.end(), axis);
  }
  return order;
}

}  // namespace

Tensor interpolate(const Tensor& x, const Sizes& sizes, const InterpolateOptions& options, Where where) {
  OpCall call("interpolate", {x}, where);
  const bool is_nearest = options.mode == Interpolation::nearest;
  if (is_nearest && options.align_corners) call.fail("align_corners needs Interpolation::linear");
  const Shape shape = resized(call, x, sizes);
  Tensor result = x;
  for (const size_t axis : resizing_order(x.sizes(), shape.sizes())) {
    const AxisResizer resizer(call, result, axis, shape);
    result = is_nearest ? resizer.nearest() : resizer.linear(options.align_corners);
  }
  return result;
}

}  // namespace graft
