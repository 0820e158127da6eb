// Windows of unequal lengths are no affine index. So each gets as many taps as the longest, and a table says
// which pixel each tap reads. A spare tap reads its window's last position again.
#include "ops/adaptive_pool.h"

#include <limits>

#include "ops/detail/axes.h"
#include "ops/detail/positions.h"
#include "ops/detail/resized.h"
#include "ops/detail/window.h"

namespace graft {
namespace {

using namespace detail;

// The windows of one axis.
struct AxisWindows {
  AxisWindows(OpCall& call, const Graph& graph, const Size& old_size, const Size& new_size)
      : places(new_size),
        shortest(old_size / new_size),
        tile_axis(shortest * new_size == old_size),
        taps(tile_axis ? shortest : (old_size + 2 * new_size - 2) / new_size),
        place(iterate(new_size)),
        tap(iterate(taps)),
        start(position(shortest * place)),
        length(shortest) {
    if (tile_axis) return;
    // Window i reaches from i * shortest + i * rest / new_size. Only the fraction needs a division.
    const Size rest = old_size - shortest * new_size;
    call.require_at_most("the new size times what it leaves of the old one", rest * new_size,
                         std::numeric_limits<int32_t>::max() - 2 * new_size);
    const auto fraction = [&](const Index& dividend) {
      const auto forward = [&](const Slots& s) { s.v(place) = floor_divide(position(dividend), new_size); };
      return make_table(call, graph, {new_size}, ElementType::i32, forward).value()(place);
    };
    const Expr at_start = fraction(rest * place);
    const Expr at_end = fraction(rest * (place + 1) + Index(new_size - 1));  // Rounded up.
    start = start + at_start;
    length = length + at_end - at_start;
  }

  // The position that the tap reads.
  Expr read() const { return start + min(position(tap), length - 1); }
  // The same without a table, if the windows tile the axis.
  Index tiled_read() const { return taps * place + tap; }

  // Neighbouring windows are neighbours in the table, so that a vector can take them.
  Place for_each_tap(const OpCall& call, const Graph& graph, ElementType type, const Expr& entry) const {
    const auto forward = [&](const Slots& s) { s.v(tap, place) = entry; };
    return make_table(call, graph, {taps, places}, type, forward).value()(tap, place);
  }

  Index read_as_index(const OpCall& call, const Graph& graph) const {
    return tile_axis ? tiled_read() : lookup(for_each_tap(call, graph, ElementType::i32, read()));
  }

  Size places;
  Size shortest;   // No window is shorter.
  bool tile_axis;  // Whether the windows are all alike, and do not overlap.
  Size taps;
  Index place;
  Index tap;
  Expr start;
  Expr length;
};

Tensor average_of_planes(const OpCall& call, const Tensor& x, const Shape& shape) {
  const Indices plane = iterate(Sizes{x.size(0), x.size(channel_axis)});
  const Size pixels = x.shape().after(first_spatial_axis).elements();
  const auto forward = [&](const Slots& s) {
    const Place total = with_flat_pixels(s.temp("sum", shape)).at(plane)(0) +=
        with_flat_pixels(s.v1).at(plane)(iterate(pixels));
    with_flat_pixels(s.v).at(plane)(0) = total / pixels;
  };
  return call.make({.shape = shape, .forward = forward});
}

Tensor average_along(OpCall& call, const Tensor& x, size_t axis, const Axis& pooled) {
  const AxisWindows windows(call, x.graph(), x.sizes()[axis], pooled.size);
  const Index read = windows.read_as_index(call, x.graph());
  const Expr own_share = 1 / windows.length;
  const Expr share = windows.tile_axis
                         ? own_share
                         : windows.for_each_tap(call, x.graph(), ElementType::f32,
                                                (position(windows.tap) < windows.length) * own_share);

  const Shape shape = x.shape().replaced(static_cast<int>(axis), {pooled});
  const Indices element = replaced(iterate(shape.sizes()), axis, {windows.place});
  const auto forward = [&](const Slots& s) {
    s.v.at(element) += nonzero_mul(share, s.v1.at(replaced(element, axis, {read})));
  };
  return call.make({.operands = {x}, .shape = shape, .forward = forward});
}

// The windows of all spatial axes. Its iterators run over the result and over each window's taps.
class AdaptivePooling {
 public:
  AdaptivePooling(OpCall& call, const Tensor& x, const Sizes& sizes)
      : shape(resized(call, x, sizes)), plane(iterate(Sizes{x.size(0), x.size(channel_axis)})) {
    Expr pixel = 0;
    for (size_t axis = first_spatial_axis; axis < x.rank(); ++axis) {
      const Size old_size = x.sizes()[axis];
      const AxisWindows windows(call, x.graph(), old_size, shape.sizes()[axis]);
      place.push_back(windows.place);
      read.push_back(windows.read_as_index(call, x.graph()));
      tap = windows.taps * tap + windows.tap;
      taps = taps * windows.taps;
      pixel = pixel * old_size + windows.read();
      tiles_image_ &= windows.tile_axis;
    }
    Row axes = shape.after(first_spatial_axis).axes();
    axes.emplace_back(taps);
    pixels = make_table(call, x.graph(), axes, ElementType::i32,
                        [&](const Slots& s) { s.v.at(place)(tap) = pixel; });
  }

  Place at_window(const Place& pooled) const { return pooled.at(plane).at(place); }

  Place at_tap(const Place& image) const {
    if (tiles_image_) return image.at(plane).at(read);
    return with_flat_pixels(image).at(plane)(lookup(pixels.value().at(place)(tap)));
  }

  // Along this axis and all later ones.
  Place take_maxima(const Slots& s, const Place& image, size_t axis) const {
    if (axis == shape.rank()) return image;
    const size_t spatial_axis = axis - first_spatial_axis;
    const Shape pooled = image.shape().replaced(static_cast<int>(axis), {shape.axes()[axis]});
    const Indices element = replaced(iterate(pooled.sizes()), axis, {place[spatial_axis]});
    const Place maxima = s.temp(text("maxima", axis), pooled, arithmetic_type(image.tensor().type()));
    maxima.at(element).max_with(image.at(replaced(element, axis, {read[spatial_axis]})));
    return take_maxima(s, maxima, axis + 1);
  }

  Shape shape;
  Indices plane;  // The sample and the channel.
  Indices place;  // On the result's spatial axes.
  Indices read;   // On the image's.
  Index tap = 0;  // Counts through the window.
  Size taps = 1;
  Tensor pixels;  // For each place and tap.

 private:
  bool tiles_image_ = true;
};

}  // namespace

// One axis at a time. Only the last is read element by element, and by then the image is small.
Tensor adaptive_avg_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_avg_pool", {x}, where);
  const Shape shape = resized(call, x, sizes);
  if (shape.after(first_spatial_axis).elements() == 1) return average_of_planes(call, x, shape);
  Tensor result = x;
  for (size_t axis = first_spatial_axis; axis < x.rank(); ++axis)
    result = average_along(call, result, axis, shape.axes()[axis]);
  return result;
}

// The maxima are also taken one axis at a time. Only backprop reads which pixels won, so nothing else pays
// for finding them.
Tensor adaptive_max_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_max_pool", {x}, where);
  const AdaptivePooling pool(call, x, sizes);
  call.require_at_most("the number of pixels in a window", pool.taps, max_positions);
  const auto per_window = [&](const Slots& s, const std::string& name, ElementType type) {
    return pool.at_window(s.temp(name, pool.shape, type));
  };
  const auto forward = [&](const Slots& s) {
    const Place best = pool.at_window(pool.take_maxima(s, s.v1, first_spatial_axis));
    pool.at_window(s.v) = best;
    const Place first = per_window(s, "first", ElementType::f32)
                            .min_with(position_if_best(pool.at_tap(s.v1), best, pool.tap));
    const Place tap = per_window(s, "tap", ElementType::i32) = first;
    per_window(s, "winner", ElementType::i32) = pool.pixels.value().at(pool.place)(lookup(tap));
  };
  const auto backprop = [&](const Slots& s) {
    const Index winner = lookup(per_window(s, "winner", ElementType::i32));
    with_flat_pixels(s.g1).at(pool.plane)(winner) += pool.at_window(s.g);
  };
  return call.make({.shape = pool.shape, .type = x.type(), .forward = forward, .backprop = backprop});
}

}  // namespace graft
