// Windows of unequal lengths are no affine index. So each gets as many taps as the longest, and a small table
// says which position each tap reads. A spare tap reads its window's last position again.
#include "ops/adaptive_pool.h"

#include <limits>

#include "ops/detail/axes.h"
#include "ops/detail/resized.h"
#include "ops/detail/window.h"

namespace graft {
namespace {

using namespace detail;

// The windows of one axis.
struct AdaptiveWindows {
  AdaptiveWindows(OpCall& call, const Graph& graph, const Size& old_size, const Size& new_size)
      : place(iterate(new_size)) {
    const Size whole = old_size / new_size;
    const Size rest = old_size - whole * new_size;
    if (rest == 0) {
      taps = whole;
      tap = iterate(taps);
      read = whole * place + tap;
      return;
    }
    call.require_at_most("the new size times the remainder of the old size in it", rest * new_size,
                         std::numeric_limits<int32_t>::max() - new_size);
    taps = (old_size + 2 * new_size - 2) / new_size;
    tap = iterate(taps);

    // Edge i lies at i * whole + i * rest / new_size. An f32 quotient may be off by 1, which its remainder
    // shows.
    const Index edge = iterate(new_size + 1);
    const Tensor starts = make_table(call, graph, {new_size + 1}, ElementType::i32, [&](const Slots& s) {
      const Expr dividend = position(edge) * rest;
      const Place guess = s.temp("guess", {.output = {new_size + 1}}, ElementType::i32)(edge);
      guess = dividend / new_size;
      const Expr remainder = dividend - guess * new_size;
      s.v(edge) = position(edge) * whole + guess + (remainder >= new_size) - (remainder < 0);
    });
    const Place start = starts.value()(place);
    const Place next_start = starts.value()(place + 1);
    lengths = make_table(call, graph, {new_size}, ElementType::i32, [&](const Slots& s) {
      const Expr is_cut = (next_start - position(place + 1) * whole) * new_size < position(place + 1) * rest;
      s.v(place) = next_start + is_cut - start;
    });
    positions = make_table(call, graph, {new_size, taps}, ElementType::i32, [&](const Slots& s) {
      s.v(place, tap) = start + min(position(tap), lengths.value()(place) - 1);
    });
    read = lookup(positions.value()(place, tap));
  }

  Expr length() const { return lengths ? Expr(lengths.value()(place)) : Expr(taps); }
  Expr unless_spare(const Expr& value) const {
    return lengths ? select(position(tap) < length(), value, 0) : value;
  }

  Index place;  // In the result.
  Size taps;
  Index tap = 0;
  Index read = 0;  // In the image.
  // Windows that tile the axis need no tables.
  Tensor lengths;
  Tensor positions;
};

Tensor average_along(OpCall& call, const Tensor& x, size_t axis, const Axis& pooled) {
  const AdaptiveWindows windows(call, x.graph(), x.sizes()[axis], pooled.size);
  const Shape shape = x.shape().replaced(static_cast<int>(axis), {pooled});
  const Indices place = replaced(iterate(shape.sizes()), axis, {windows.place});
  const auto forward = [&](const Slots& s) {
    const Place total = s.temp("sum", shape).at(place);
    total += windows.unless_spare(s.v1.at(replaced(place, axis, {windows.read})));
    s.v.at(place) = total / windows.length();
  };
  return call.make({.operands = {x}, .shape = shape, .forward = forward});
}

// A window's first maximum along the axis.
Tensor maximum_along(OpCall& call, const Tensor& x, size_t axis, const Axis& pooled) {
  const AdaptiveWindows windows(call, x.graph(), x.sizes()[axis], pooled.size);
  const Shape shape = x.shape().replaced(static_cast<int>(axis), {pooled});
  const Indices place = replaced(iterate(shape.sizes()), axis, {windows.place});
  const Indices read = replaced(place, axis, {windows.read});
  const auto winner = [&](const Slots& s) { return s.temp("winner", shape).at(place); };
  const auto forward = [&](const Slots& s) {
    const Place best = s.v.at(place).max_with(s.v1.at(read));
    winner(s).min_with(position_if_best(s.v1.at(read), best, windows.tap));
  };
  const auto backprop = [&](const Slots& s) {
    s.g1.at(read) += select(winner(s) == position(windows.tap), s.g.at(place), 0);
  };
  return call.make({.operands = {x}, .shape = shape, .forward = forward, .backprop = backprop});
}

}  // namespace

// The last axis is the slowest to pool, so it comes when the image is smallest.
Tensor adaptive_avg_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_avg_pool", {x}, where);
  const Row axes = resized(call, x, sizes).axes();
  Tensor result = x;
  for (size_t axis = first_spatial_axis; axis < axes.size(); ++axis)
    result = average_along(call, result, axis, axes[axis]);
  return result;
}

// The last axis comes first, so that of equal maxima the first in stored order wins.
Tensor adaptive_max_pool(const Tensor& x, const Sizes& sizes, Where where) {
  OpCall call("adaptive_max_pool", {x}, where);
  const Row axes = resized(call, x, sizes).axes();
  Tensor result = x;
  for (size_t axis = axes.size(); axis-- > first_spatial_axis;)
    result = maximum_along(call, result, axis, axes[axis]);
  return result;
}

}  // namespace graft
