#include "ops/random.h"

#include <numbers>

#include "framework/tensor/detail/uniform_range.h"
#include "ops/detail/checked_values.h"
#include "ops/detail/dropout.h"
#include "ops/reduce.h"

namespace graft {

Tensor dropout(const Tensor& t, double rate, Mode mode, Where where) {
  const detail::OpCall call("dropout", {t}, where);
  call.require_fraction("the rate", rate);
  if (mode == Mode::eval || rate == 0) return t;
  Expr mask = 0;  // Backprop draws the same numbers again, so no mask is stored.
  const auto forward = [&](const Slots& s) {
    if (rate < 1) mask = detail::dropout_mask(s.v, t, rate);
    s.v = s.v1 * mask;
  };
  return call.make({.forward = forward, .backprop = [&](const Slots& s) { s.g1 += s.g * mask; }});
}

Tensor sample_uniform(const Graph& graph, const Shape& shape, const UniformOptions& options, Where where) {
  const detail::UniformRange range(text("sample_uniform (", to_string(where), ')'), options.low,
                                   options.high);
  const auto forward = [&](const Slots& s) {
    const Expr drawn = options.low + (options.high - options.low) * random_uniform(s.v, "uniform");
    s.v = min(max(drawn, range.lowest), range.highest);
  };
  return make_op(graph, {.name = "sample_uniform", .shape = shape, .forward = forward}, where);
}

// The Box-Muller transform.
Tensor sample_normal(const Graph& graph, const Shape& shape, const NormalOptions& options, Where where) {
  const auto forward = [&](const Slots& s) {
    const Expr radius = sqrt(-2 * log(random_uniform(s.v, "normal radius")));
    const Expr angle = 2 * std::numbers::pi * random_uniform(s.v, "normal angle");
    s.v = options.mean + options.deviation * radius * cos(angle);
  };
  return make_op(graph, {.name = "sample_normal", .shape = shape, .forward = forward}, where);
}

// With Gumbel noise added, each logit is the largest with just the probability that softmax gives it.
Tensor sample_categorical(const Tensor& logits, Where where) {
  const detail::OpCall call("sample_categorical", {logits}, where);
  call.require_rank_from(logits, 1, "[..., classes]");
  const Tensor peak = detail::checked_values(
      call, max(logits, {.axes = {-1}, .keep_axes = true}, where),
      [](const Expr& each) { return is_finite(each); },
      text("a row of the logits '", logits.name(),
           "' holds NaN or +inf, or only -inf, so it has no probabilities"));
  // Far from 0, the noise would be rounded away.
  const auto forward = [&](const Slots& s) {
    const Expr uniform = random_uniform(s.v, "category of " + logits.name());
    s.v = (s.v1 - s.v2) - log(-log(uniform));
  };
  const Tensor noisy = call.make(
      {.operands = {logits, peak}, .shape = logits.shape(), .grad = GradSpec::prohibit, .forward = forward});
  return argmax(noisy, -1, where);
}

}  // namespace graft
