#include "ops/norm.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "framework/tensor/gather/freezing.h"
#include "ops/detail/centring.h"
#include "ops/detail/window.h"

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
  bool centres = true;               // RMS norm leaves the mean in.
  bool groups_are_channels = false;  // As in batch norm, where a group has one weight and one bias.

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
    if (centres) return Centring(s, by).measure();
    return per_group(s, "squares") += centred(s) * centred(s);
  }

  // Gives each group's sum of squared deviations.
  Place forward(const Slots& s) const {
    const Place squares = sum_squares(s);
    const Place inverse = per_group(s, "inverse_deviation") = 1 / sqrt(squares / by.count + epsilon);
    if (groups_are_channels) {
      // The weight joins the factor that is one number for the whole group.
      const Place scale = per_group(s, "scale") = scaled(inverse);
      s.v.at(by.element) = shifted(centred(s) * scale);
    } else {
      s.v.at(by.element) = shifted(scaled(centred(s) * inverse));
    }
    return squares;
  }

  // The result's gradient times the weight. A weight that is constant over the group can wait until the end.
  Place incoming_flow(const Slots& s) const {
    const Place g = s.g.at(by.element);
    if (!weight || groups_are_channels) return g;
    return s.temp("flow", s.v.shape()).at(by.element) = scaled(g);
  }

  // x.grad = (flow - mean(flow) - normal * mean(flow * normal)) / deviation
  void backprop(const Slots& s) const {
    const Place g = s.g.at(by.element);
    const Place inverse = per_group(s, "inverse_deviation");
    const Expr normal = centred(s) * inverse;
    const Place flow = incoming_flow(s);
    Expr total = 0;
    if (centres) total = per_group(s, "total_flow") += flow;
    const Place aligned = per_group(s, "aligned_flow") += flow * normal;
    // Where groups are channels, these two sums are also the gradients of the bias and the weight.
    if (bias) bias.grad()(channel) += groups_are_channels ? total : Expr(g);
    if (weight) weight.grad()(channel) += groups_are_channels ? Expr(aligned) : g * normal;

    const Expr share = 1 / Expr(by.count);
    const Place scale = groups_are_channels ? per_group(s, "scale") : inverse;
    s.g1.at(by.element) += scale * (flow - total * share - normal * (aligned * share));
  }
};

Tensor normalise(OpCall& call, const Tensor& x, const Norm& norm, const Size& channels,
                 const StandardFunction& function = {}) {
  norm.check(call, channels);
  return call.make({.shape = x.shape(),
                    .forward = [&](const Slots& s) { norm.forward(s); },
                    .backprop = [&](const Slots& s) { norm.backprop(s); },
                    .traits = {.computes = function}});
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
  const auto blend = [&](const Tensor& state, const Expr& measured, const Expr& is_defined) {
    const Place old = state.value()(norm.channel);
    state.staged()(norm.channel) = select(is_defined, old + momentum * (measured - old), old);
  };
  blend(running.mean, Centring(s, norm.by).mean(), count >= 1);
  blend(running.variance, squares / max(count - 1, 1), count >= 2);
}

Expr inverse_deviation(const Norm& norm, const RunningStatistics& running) {
  return 1 / sqrt(running.variance.value()(norm.channel) + norm.epsilon);
}

void apply_statistics(const Slots& s, const Norm& norm, const RunningStatistics& running) {
  const Place scale = norm.per_group(s, "scale") = norm.scaled(inverse_deviation(norm, running));
  // ONNX Runtime folds a sum and a product into the convolution before them, but not a difference.
  const Place offset = norm.per_group(s, "offset") = -running.mean.value()(norm.channel);
  const Expr centred = s.v1.at(norm.by.element) + offset;
  s.v.at(norm.by.element) = norm.shifted(centred * scale);
}

// Its parameters are frozen, so only `grad` takes their statements.
void backprop_by_statistics(const Slots& s, const Norm& norm, const RunningStatistics& running) {
  const Place g = s.g.at(norm.by.element);
  s.g1.at(norm.by.element) += g * norm.per_group(s, "scale");
  if (norm.bias) norm.bias.grad()(norm.channel) += g;
  if (!norm.weight) return;
  const Expr centred = s.v1.at(norm.by.element) + norm.per_group(s, "offset");
  norm.weight.grad()(norm.channel) += g * centred * inverse_deviation(norm, running);
}

// Training goes by the batch's statistics, unless the weight and the bias are frozen parameters.
void by_statistics(const Norm& norm, const std::function<void()>& with_running,
                   const std::function<void()>& with_batch) {
  std::vector<Tensor> learnt;
  for (const Tensor& tensor : {norm.weight, norm.bias}) {
    if (tensor) learnt.push_back(tensor);
  }
  const auto is_parameter = [](const Tensor& tensor) { return tensor.kind() == TensorKind::parameter; };
  if (learnt.empty() || !std::ranges::all_of(learnt, is_parameter)) return with_batch();
  by_freezing(learnt, with_running, with_batch);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const NormOptions& options,
                  Where where) {
  OpCall call("layer_norm", {x, weight, bias}, where);
  const Grouping by(call, x, {.axes = {-1}});
  const Norm norm{
      .by = by, .channel = by.element.back(), .weight = weight, .bias = bias, .epsilon = options.epsilon};
  // A bias alone would be taken for the weight.
  if (bias && !weight) return normalise(call, x, norm, by.count);
  return normalise(call, x, norm, by.count,
                   {.name = StandardFunction::Name::layer_norm, .epsilon = options.epsilon});
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, const NormOptions& options, Where where) {
  OpCall call("rms_norm", {x, weight}, where);
  const Grouping by(call, x, {.axes = {-1}});
  const Norm norm{
      .by = by, .channel = by.element.back(), .weight = weight, .epsilon = options.epsilon, .centres = false};
  return normalise(call, x, norm, by.count);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                  const NormOptions& options, Where where) {
  OpCall call("group_norm", {x, weight, bias}, where);
  std::vector<int> axes = axes_beside_channels(call, x);
  axes[0] = channel_axis;  // In place of the samples.
  // That makes one group for each sample, which is then cut into `groups` along the channels.
  Grouping by(call, x, {.axes = axes});
  const Size per_group = call.divided("the channels", x.size(channel_axis), groups);
  by.group.push_back(iterate(groups));
  by.element[channel_axis] = per_group * by.group.back() + iterate(per_group);
  by.shape = {.output = {x.size(0), groups}};
  by.count = by.count / groups;
  return normalise(call, x,
                   {.by = by,
                    .channel = by.element[channel_axis],
                    .weight = weight,
                    .bias = bias,
                    .epsilon = options.epsilon},
                   x.size(channel_axis));
}

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const RunningStatistics& running,
                  Mode mode, const BatchNormOptions& options, Where where) {
  OpCall call("batch_norm", {x, weight, bias, running.mean, running.variance}, where);
  if (!running.mean || !running.variance) call.fail("it needs running statistics");
  const Grouping by(call, x, {.axes = axes_beside_channels(call, x)});
  const Norm norm{.by = by,
                  .channel = by.element[channel_axis],
                  .weight = weight,
                  .bias = bias,
                  .epsilon = options.epsilon,
                  .groups_are_channels = true};
  call.require_vector("the running mean", running.mean, x.size(channel_axis));
  call.require_vector("the running variance", running.variance, x.size(channel_axis));
  norm.check(call, x.size(channel_axis));
  if (mode == Mode::eval) {
    return call.make(
        {.shape = x.shape(), .forward = [&](const Slots& s) { apply_statistics(s, norm, running); }});
  }
  call.require_fraction("the momentum", options.momentum);
  const auto forward = [&](const Slots& s) {
    const auto with_batch = [&] { stage_statistics(s, norm, norm.forward(s), running, options.momentum); };
    by_statistics(norm, [&] { apply_statistics(s, norm, running); }, with_batch);
  };
  const auto backprop = [&](const Slots& s) {
    by_statistics(norm, [&] { backprop_by_statistics(s, norm, running); }, [&] { norm.backprop(s); });
  };
  return call.make({.shape = x.shape(), .forward = forward, .backprop = backprop});
}

}  // namespace graft
