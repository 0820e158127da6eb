#include "models/layers/conv.h"

#include "optim/option_checks.h"

namespace graft {

Conv::Conv(const Scope& scope, int64_t channels, const std::vector<int64_t>& window,
           const ConvLayerOptions& options, Where where)
    : name_(scope.name()),
      spatial_axes_(window.size()),
      options_{.stride = options.stride,
               .padding = options.padding,
               .dilation = options.dilation,
               .groups = options.groups} {
  const OptionChecks checks(name_);
  checks.at_least("channels", channels, 1).at_least("groups", options.groups, 1);
  if (window.empty() || window.size() > 2)
    checks.fail(text("the window needs one size or two, not ", window.size()));

  const int64_t inputs_in_a_group = options.inputs == inferred ? inferred : options.inputs / options.groups;
  Row inputs{inputs_in_a_group};
  for (const int64_t size : window) {
    checks.at_least("the window", size, 1);
    inputs.emplace_back(size);
  }
  weight_ = scope.param("weight", {.input = inputs, .output = {channels}}, options.init, where);
  if (options.bias)
    bias_ = scope.param("bias", {.input = Row{}, .output = {channels}}, init::constant(0), where);
}

Tensor Conv::operator()(const Tensor& x, Where where) const {
  const auto convolve = spatial_axes_ == 1 ? conv1d : conv2d;
  return convolve(x, weight_, bias_, options_, where).named(name_);
}

}  // namespace graft
