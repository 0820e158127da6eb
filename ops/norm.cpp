#include "ops/norm.h"

#include "ops/detail/centring.h"

namespace graft {
namespace {

using namespace detail;

// What all norms have in common: each group of elements is brought to mean 0 and variance 1, and then each
// channel is scaled and shifted. Backprop keeps only each group's mean and inverse deviation.
struct Norm {
  Grouping by;
  Index channel;
  Tensor weight;
  Tensor bias;
  double epsilon;
  bool centres = true;
  bool groups_are_channels = false;

  void check(OpCall& call, const Size& channels) const {
    call.require_fraction("epsilon", epsilon);
    call.require_vector("the weight", weight, channels);
    call.require_vector("the bias", bias, channels);
  }

  Place per_group(const Slots& s, const std::string& name) const {
    return s.temp(name, by.shape).at(by.group);
  }
  Expr scaled(const Expr& value) const { return weight ? value * weight.value()(channel) : value; }
  Expr shifted(const Expr& value) const { return bias ? value + bias.value()(channel) : value; }
  Expr centred(const Slots& s) const {
    return centres ? Centring(s, by).deviation() : Expr(s.v1.at(by.element));
  }

  Place sum_squares(const Slots& s) const {
    return centres ? Centring(s, by).measure() : per_group(s, "squares") += centred(s) * centred(s);
  }

  // Gives each group's sum of squared deviations.
  Place forward(const Slots& s) const {
    const Place squares = sum_squares(s);
    const Place inverse = per_group(s, "inverse_deviation") = 1 / sqrt(squares / by.count + epsilon);
    // Where it can, the weight joins the factor that is one number for the whole group.
    const Expr result = groups_are_channels ? centred(s) * (per_group(s, "scale") = scaled(inverse))
                                            : scaled(centred(s) * inverse);
    s.v.at(by.element) = shifted(result);
    return squares;
  }

  void backprop(const Slots& s) const {
    const Place g = s.g.at(by.element);
    const Place inverse = per_group(s, "inverse_deviation");
    const Expr normal = centred(s) * inverse;
    // A weight that is constant over the group can wait until the end. Then these two sums are also the
    // gradients of the bias and the weight.
    const bool weighs_first = weight && !groups_are_channels;
    const Place flow = weighs_first ? s.temp("flow", s.v.shape()).at(by.element) = scaled(g) : g;
    const Expr total = centres ? Expr(per_group(s, "total_flow") += flow) : Expr(0);
    const Place aligned = per_group(s, "aligned_flow") += flow * normal;
    if (bias) bias.grad()(channel) += groups_are_channels ? total : Expr(g);
    if (weight) weight.grad()(channel) += groups_are_channels ? Expr(aligned) : g * normal;

    const Expr share = 1 / Expr(by.count);
    const Place scale = groups_are_channels ? per_group(s, "scale") : inverse;
    s.g1.at(by.element) += scale * (flow - total * share - normal * (aligned * share));
  }
};

Tensor normalise(OpCall& call, const Tensor& x, const Norm& norm, const Size& channels) {
  norm.check(call, channels);
  return call.make({.shape = x.shape(),
                    .forward = [&](const Slots& s) { norm.forward(s); },
                    .backprop = [&](const Slots& s) { norm.backprop(s); }});
}

Tensor normalise_last_axis(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const NormOptions& options, bool centres, Where where) {
  OpCall call(name, {x, weight, bias}, where);
  const Grouping by(call, x, {-1}, false);
  return normalise(call, x, {by, by.element.back(), weight, bias, options.epsilon, centres}, by.count);
}

std::vector<int> axes_beside_channels(const OpCall& call, const Tensor& x) {
  call.require_rank_from(x, 2, "[n, channels, ...]");
  std::vector<int> axes{0};
  for (int axis = 2; axis < static_cast<int>(x.rank()); ++axis) axes.push_back(axis);
  return axes;
}

void stage_statistics(const Slots& s, const Norm& norm, const Place& squares,
                      const RunningStatistics& running, double momentum) {
  const Expr count = norm.by.count;
  const auto blend = [&](const Tensor& state, const Expr& measured, int fewest_values) {
    const Place old = state.value()(norm.channel);
    state.staged()(norm.channel) = select(count >= fewest_values, old + momentum * (measured - old), old);
  };
  blend(running.mean, Centring(s, norm.by).mean(), 1);
  blend(running.variance, squares / max(count - 1, 1), 2);
}

void apply_statistics(const Slots& s, const Norm& norm, const RunningStatistics& running) {
  const Expr inverse = 1 / sqrt(running.variance.value()(norm.channel) + norm.epsilon);
  const Place scale = norm.per_group(s, "scale") = norm.scaled(inverse);
  s.v.at(norm.by.element) =
      norm.shifted((s.v1.at(norm.by.element) - running.mean.value()(norm.channel)) * scale);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const NormOptions& options,
                  Where where) {
  return normalise_last_axis("layer_norm", x, weight, bias, options, true, where);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, const NormOptions& options, Where where) {
  return normalise_last_axis("rms_norm", x, weight, {}, options, false, where);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                  const NormOptions& options, Where where) {
  OpCall call("group_norm", {x, weight, bias}, where);
  std::vector<int> axes = axes_beside_channels(call, x);
  axes[0] = 1;
  // From one group for each sample to `groups` of them.
  Grouping by(call, x, axes, false);
  const Size per_group = call.divided("the channels", x.size(1), groups);
  by.group.push_back(iterate(groups));
  by.element[1] = per_group * by.group.back() + iterate(per_group);
  by.shape = {.output = {x.size(0), groups}};
  by.count = by.count / groups;
  return normalise(call, x, {by, by.element[1], weight, bias, options.epsilon}, x.size(1));
}

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const RunningStatistics& running,
                  Mode mode, const BatchNormOptions& options, Where where) {
  OpCall call("batch_norm", {x, weight, bias, running.mean, running.variance}, where);
  if (!running.mean || !running.variance) call.fail("it needs running statistics");
  const Grouping by(call, x, axes_beside_channels(call, x), false);
  const Norm norm{by, by.element[1], weight, bias, options.epsilon, true, true};
  call.require_vector("the running mean", running.mean, x.size(1));
  call.require_vector("the running variance", running.variance, x.size(1));
  norm.check(call, x.size(1));
  if (mode == Mode::eval) {
    return call.make(
        {.shape = x.shape(), .forward = [&](const Slots& s) { apply_statistics(s, norm, running); }});
  }
  call.require_fraction("the momentum", options.momentum);
  const auto forward = [&](const Slots& s) {
    const Place squares = norm.forward(s);
    stage_statistics(s, norm, squares, running, options.momentum);
  };
  return call.make(
      {.shape = x.shape(), .forward = forward, .backprop = [&](const Slots& s) { norm.backprop(s); }});
}

}  // namespace graft
