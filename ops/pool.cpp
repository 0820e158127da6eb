#include "ops/pool.h"

#include <numeric>

#include "ops/detail/axes.h"
#include "ops/detail/window.h"
#include "ops/reduce.h"

namespace graft {
namespace {

using namespace detail;

// The indices of a pooling, whose iterators run over the result and over each window's taps.
struct Pooling {
  Pooling(OpCall& call, size_t spatial_rank, const Tensor& x, const PoolOptions& options) {
    require_image(call, x, spatial_rank);
    const auto size = positive_per_axis(call, "the window", options.window, x);
    const auto stride = positive_per_axis(call, "the stride", options.stride.value_or(options.window), x);
    const auto padding = padding_per_axis(call, "the padding", options.padding, x);
    Row axes = x.shape().axes();
    place = iterate(Sizes{axes[0].size, axes[channel_axis].size});
    read = place;
    for (size_t i = 0; i < spatial_rank; ++i) {
      call.require_at_most("the padding", padding[i], size[i] / 2);
      const Window window{.size = size[i], .stride = stride[i], .padding = padding[i]};
      Size& length = axes[first_spatial_axis + i].size;
      length = window.places(call, length);
      const Index step = iterate(window.size);
      place.push_back(iterate(length));
      read.push_back(window.read(place.back(), step));
      tap = window.size * tap + step;
      taps = taps * window.size;
    }
    shape = with_axes(x.shape(), axes);
  }

  Shape shape;
  Indices place;  // In the result.
  Indices read;   // In the image.
  Index tap = 0;  // Counts through the window.
  Size taps = 1;
};

// Backprop reads which tap won, so the image need not stay in memory.
Tensor max_pool(OpCall call, size_t spatial_rank, const Tensor& x, const PoolOptions& options) {
  const Pooling pool(call, spatial_rank, x, options);
  const auto winner = [&](const Slots& s) { return s.temp("winner", pool.shape).at(pool.place); };
  const auto forward = [&](const Slots& s) {
    const Place value = s.v1.at(pool.read);
    const Place best = s.v.at(pool.place).max_with(value);
    winner(s).min_with(position_if_best(value, best, pool.tap));
  };
  const auto backprop = [&](const Slots& s) {
    s.g1.at(pool.read) += select(winner(s) == position(pool.tap), s.g.at(pool.place), 0);
  };
  return call.make({.shape = pool.shape, .forward = forward, .backprop = backprop});
}

Tensor avg_pool(OpCall call, size_t spatial_rank, const Tensor& x, const PoolOptions& options) {
  const Pooling pool(call, spatial_rank, x, options);
  const Expr share = 1 / Expr(pool.taps);
  return call.make({.shape = pool.shape,
                    .projections = {pool.place, pool.read},
                    .forward = [&](const Slots& s) { s.v += s.v1 * share; },
                    .backprop = [&](const Slots& s) { s.g1 += s.g * share; }});
}

std::vector<int> spatial_axes(const OpCall& call, const Tensor& x) {
  call.require_rank_from(x, first_spatial_axis + 1, "[n, channels], and then spatial axes");
  std::vector<int> axes(x.rank() - first_spatial_axis);
  std::iota(axes.begin(), axes.end(), static_cast<int>(first_spatial_axis));
  return axes;
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const PoolOptions& options, Where where) {
  return max_pool({"max_pool1d", {x}, where}, 1, x, options);
}

Tensor max_pool2d(const Tensor& x, const PoolOptions& options, Where where) {
  return max_pool({"max_pool2d", {x}, where}, 2, x, options);
}

Tensor avg_pool1d(const Tensor& x, const PoolOptions& options, Where where) {
  return avg_pool({"avg_pool1d", {x}, where}, 1, x, options);
}

Tensor avg_pool2d(const Tensor& x, const PoolOptions& options, Where where) {
  return avg_pool({"avg_pool2d", {x}, where}, 2, x, options);
}

Tensor global_avg_pool(const Tensor& x, Where where) {
  return mean(x, {.axes = spatial_axes({"global_avg_pool", {x}, where}, x)}, where);
}

Tensor global_max_pool(const Tensor& x, Where where) {
  return max(x, {.axes = spatial_axes({"global_max_pool", {x}, where}, x)}, where);
}

Tensor upsample_nearest(const Tensor& x, const PerAxis& scale, Where where) {
  OpCall call("upsample_nearest", {x}, where);
  const size_t spatial_rank = spatial_axes(call, x).size();
  const auto repeats = positive_per_axis(call, "the scale", scale, x);
  const Indices source = iterate(x.sizes());
  Indices copies = source;
  Row axes = x.shape().axes();
  for (size_t i = 0; i < spatial_rank; ++i) {
    const size_t axis = first_spatial_axis + i;
    copies[axis] = repeats[i] * source[axis] + iterate(repeats[i]);
    axes[axis].size = axes[axis].size * repeats[i];
  }
  return call.rearrange({.shape = with_axes(x.shape(), axes),
                         .projections = {copies, source},
                         .type = x.type(),
                         .forward = copy});
}

}  // namespace graft
