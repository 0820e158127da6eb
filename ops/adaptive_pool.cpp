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

// floor(dividend / divisor), for each value of the iterator. An f32 quotient may be off by 1, which its
// remainder shows.
Place exact_quotients(const OpCall& call, const Graph& graph, const Index& each, const Size& count,
                      const Expr& dividend, const Size& divisor) {
  const auto forward = [&](const Slots& s) {
    const Place guess = s.temp("guess", {.output = {count}}, ElementType::i32)(each) = dividend / divisor;
    const Expr remainder = dividend - guess * divisor;
    s.v(each) = guess + (remainder >= divisor) - (remainder < 0);
  };
  return make_table(call, graph, {count}, ElementType::i32, forward).value()(each);
}

// The windows of one axis.
struct AxisWindows {
  AxisWindows(OpCall& call, const Graph& graph, const Size& old_size, const Size& new_size)
      : place(iterate(new_size)), taps(old_size / new_size), start(position(taps * place)), length(taps) {
    // Window i reaches from i * taps + i * rest / new_size. Only the fraction needs a division.
    const Size rest = old_size - taps * new_size;
    if (rest == 0) return;
    call.require_at_most("the new size times what it leaves of the old one", rest * new_size,
                         std::numeric_limits<int32_t>::max() - 2 * new_size);
    const auto fraction = [&](const Index& dividend) {
      return exact_quotients(call, graph, place, new_size, position(dividend), new_size);
    };
    const Expr at_start = fraction(rest * place);
    const Expr at_end = fraction(rest * (place + 1) + Index(new_size - 1));  // Rounded up.
    start = start + at_start;
    length = length + at_end - at_start;
    taps = (old_size + 2 * new_size - 2) / new_size;
  }

  Index place;
  Size taps;
  Expr start;
  Expr length;
};

// The indices of a pooling, whose iterators run over the result and over each window's taps.
class AdaptivePooling {
 public:
  AdaptivePooling(OpCall& call, const Tensor& x, const Sizes& sizes)
      : shape(resized(call, x, sizes)), plane(iterate(Sizes{x.size(0), x.size(channel_axis)})) {
    Expr pixel = 0;
    Expr is_inside = 1;
    for (size_t axis = first_spatial_axis; axis < x.rank(); ++axis) {
      const Size old_size = x.sizes()[axis];
      const Size new_size = shape.sizes()[axis];
      const AxisWindows windows(call, x.graph(), old_size, new_size);
      const Index step = iterate(windows.taps);
      place.push_back(windows.place);
      tap = windows.taps * tap + step;
      taps = taps * windows.taps;
      area = area * windows.length;
      pixel = pixel * old_size + windows.start + min(position(step), windows.length - 1);
      is_inside = is_inside * (position(step) < windows.length);
      tiles_image_ &= windows.taps * new_size == old_size;
      tiled_read_.push_back(windows.taps * windows.place + step);
    }
    const auto for_each_tap = [&](ElementType type, const Expr& entry) {
      Row axes = shape.after(first_spatial_axis).axes();
      axes.emplace_back(taps);
      return make_table(call, x.graph(), axes, type, [&](const Slots& s) { s.v.at(place)(tap) = entry; });
    };
    pixels = for_each_tap(ElementType::i32, pixel);
    if (!tiles_image_) is_inside_ = for_each_tap(ElementType::f32, is_inside);
  }

  Place at_window(const Place& pooled) const { return pooled.at(plane).at(place); }

  Place at_tap(const Place& image) const {
    if (tiles_image_) return image.at(plane).at(tiled_read_);
    return with_flat_pixels(image).at(plane)(lookup(pixels.value().at(place)(tap)));
  }

  Expr unless_spare(const Expr& value) const {
    return tiles_image_ ? value : select(is_inside_.value().at(place)(tap), value, 0);
  }

  Shape shape;
  Indices plane;  // The sample and the channel.
  Indices place;  // On the result's spatial axes.
  Index tap = 0;  // Counts through the window.
  Size taps = 1;
  Expr area = 1;  // Of the window, without its spare taps.
  Tensor pixels;  // For each place and tap.

 private:
  bool tiles_image_ = true;  // Then the windows are all alike, and are read without a table.
  Indices tiled_read_;
  Tensor is_inside_;
};

}  // namespace

Tensor adaptive_avg_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_avg_pool", {x}, where);
  const AdaptivePooling pool(call, x, sizes);
  const auto forward = [&](const Slots& s) {
    const Place total = pool.at_window(s.temp("sum", pool.shape)) += pool.unless_spare(pool.at_tap(s.v1));
    pool.at_window(s.v) = total / pool.area;
  };
  return call.make({.shape = pool.shape, .forward = forward});
}

// It finds the winning pixels and then gathers them, so backprop touches only those.
Tensor adaptive_max_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_max_pool", {x}, where);
  const AdaptivePooling pool(call, x, sizes);
  call.require_at_most("the number of pixels in a window", pool.taps, max_positions);
  const auto find_winners = [&](const Slots& s) {
    const auto per_window = [&](const std::string& name, ElementType type) {
      return pool.at_window(s.temp(name, pool.shape, type));
    };
    const Place value = pool.at_tap(s.v1);
    const Place best = per_window("best", arithmetic_type(x.type())).max_with(value);
    const Place first =
        per_window("first", ElementType::f32).min_with(position_if_best(value, best, pool.tap));
    const Place tap = per_window("tap", ElementType::i32) = first;
    pool.at_window(s.v) = pool.pixels.value().at(pool.place)(lookup(tap));
  };
  const Tensor winners = call.make({.shape = pool.shape, .type = ElementType::i32, .forward = find_winners});
  const auto forward = [&](const Slots& s) {
    pool.at_window(s.v) = with_flat_pixels(s.v1).at(pool.plane)(lookup(pool.at_window(s.v2)));
  };
  return call.make({.operands = {x, winners}, .shape = pool.shape, .type = x.type(), .forward = forward});
}

}  // namespace graft
