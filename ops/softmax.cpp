#include "ops/detail/softmax.h"

#include <limits>

#include "ops/detail/axes.h"
#include "ops/softmax.h"

namespace graft {
namespace {

constexpr OpTraits along_an_axis{.combines = OpTraits::Combines::in_place};

}  // namespace

Tensor detail::softmax(const OpCall& call, const Tensor& t, int axis, SoftmaxUse use) {
  const Shape shape = t.shape();
  const Shape per_row = Grouping(call, t, {.axes = {axis}, .keep_axes = true}).shape;
  const bool is_masked = use == SoftmaxUse::masked;
  // A row that is not all -inf has a finite peak, and a total of at least 1.
  const auto at_least = [&](const Expr& value, double bound) {
    return is_masked ? max(value, bound) : value;
  };
  const auto forward = [&](const Slots& s) {
    const Place peak = s.temp("peak", per_row).max_with(s.v1);
    const Expr shift = at_least(peak, std::numeric_limits<float>::lowest());
    const Place power = s.temp("power", shape) = exp(s.v1 - shift);
    const Place total = s.temp("total", per_row) += power;
    const Place scale = s.temp("scale", per_row) = 1 / at_least(total, 1);
    s.v = power * scale;
  };
  const auto backprop = [&](const Slots& s) {
    const Expr weighted = is_masked ? select(s.v, nonzero_mul(s.g, s.v), 0) : s.g * s.v;
    const Place flow = s.temp("flow", shape) = weighted;
    const Place total = s.temp("total_flow", per_row) += flow;
    s.g1 += flow - (is_masked ? nonzero_mul(total, s.v) : total * s.v);
  };
  OpTraits traits = along_an_axis;
  traits.computes = {
      .name = is_masked ? StandardFunction::Name::masked_softmax : StandardFunction::Name::softmax,
      .axis = call.axis(t, axis)};
  return call.make({.shape = shape, .forward = forward, .backprop = backprop, .traits = traits});
}

Tensor softmax(const Tensor& t, int axis, Where where) {
  return detail::softmax({"softmax", {t}, where}, t, axis, detail::SoftmaxUse::plain);
}

Tensor log_softmax(const Tensor& t, int axis, Where where) {
  const detail::OpCall call("log_softmax", {t}, where);
  const Shape per_row = detail::Grouping(call, t, {.axes = {axis}, .keep_axes = true}).shape;
  const auto forward = [&](const Slots& s) {
    const Place peak = s.temp("peak", per_row).max_with(s.v1);
    const Expr shifted = s.v1 - peak;
    const Place total = s.temp("total", per_row) += exp(shifted);
    const Place log_total = s.temp("log_total", per_row) = log(total);
    s.v = shifted - log_total;
  };
  const auto backprop = [&](const Slots& s) {
    const Place total = s.temp("total_flow", per_row) += s.g;
    s.g1 += s.g - exp(s.v) * total;
  };
  return call.make({.shape = t.shape(), .forward = forward, .backprop = backprop, .traits = along_an_axis});
}

}  // namespace graft
