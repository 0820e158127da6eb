#include "models/layers/norm.h"

namespace graft {
namespace {

Tensor weight_in(const Scope& scope, int64_t size) {
  return scope.param("weight", {.input = Row{}, .output = {size}}, init::constant(1));
}

Tensor bias_in(const Scope& scope, int64_t size) {
  return scope.param("bias", {.input = Row{}, .output = {size}}, init::constant(0));
}

}  // namespace

LayerNorm::LayerNorm(const Scope& scope, int64_t width, const NormOptions& options)
    : name_(scope.name()),
      options_(options),
      weight_(weight_in(scope, width)),
      bias_(bias_in(scope, width)) {}

Tensor LayerNorm::operator()(const Tensor& x, Where where) const {
  return layer_norm(x, weight_, bias_, options_, where).named(name_);
}

RmsNorm::RmsNorm(const Scope& scope, int64_t width, const NormOptions& options)
    : name_(scope.name()), options_(options), weight_(weight_in(scope, width)) {}

Tensor RmsNorm::operator()(const Tensor& x, Where where) const {
  return rms_norm(x, weight_, options_, where).named(name_);
}

GroupNorm::GroupNorm(const Scope& scope, int64_t groups, int64_t channels, const NormOptions& options)
    : name_(scope.name()),
      groups_(groups),
      options_(options),
      weight_(weight_in(scope, channels)),
      bias_(bias_in(scope, channels)) {}

Tensor GroupNorm::operator()(const Tensor& x, Where where) const {
  return group_norm(x, groups_, weight_, bias_, options_, where).named(name_);
}

BatchNorm::BatchNorm(const Scope& scope, int64_t channels, const BatchNormOptions& options)
    : scope_(scope), options_(options), weight_(weight_in(scope, channels)), bias_(bias_in(scope, channels)) {
  if (channels != inferred) running_statistics(channels);
}

Tensor BatchNorm::operator()(const Tensor& x, Mode mode, Where where) const {
  return batch_norm(x, weight_, bias_, running_statistics(x.size(1)), mode, options_, where)
      .named(scope_.name());
}

// State has no open shapes, so it is declared as soon as the channels are known.
RunningStatistics BatchNorm::running_statistics(const Size& channels) const {
  const auto statistic = [&](const std::string& name, double start) {
    const Tensor declared = scope_.graph().find(scope_.name(name));
    return declared ? declared : scope_.state(name, {.output = {channels}}, {.init = init::constant(start)});
  };
  return {.mean = statistic("running_mean", 0), .variance = statistic("running_var", 1)};
}

}  // namespace graft
