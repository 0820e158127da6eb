#include "ops/conv.h"

#include <algorithm>

#include "framework/tensor/open_shape.h"
#include "ops/detail/axes.h"
#include "ops/detail/bias.h"
#include "ops/detail/window.h"

namespace graft {
namespace {

using namespace detail;

// A weight is [features, channels of a group], and then the window.
constexpr int weight_feature_axis = 0;
constexpr int weight_channel_axis = 1;

// A convolution reads windows of an image and writes a map of features. Its transpose does the reverse, with
// the same weight and the same projections.
class Convolution {
 public:
  Convolution(const std::string& name, size_t spatial_rank, const Tensor& x, const Tensor& weight,
              const ConvOptions& options, Where where)
      : call_(name, {x, weight}, where), x_(x), weight_(weight), options_(options) {
    require_image(call_, x, spatial_rank);
  }

  Tensor direct(const Tensor& bias) {
    const Size channels_per_group = call_.divided("the channels", x_.size(channel_axis), options_.groups);
    const std::vector<Window> windows = fit_weight(weight_channel_axis, channels_per_group);
    for (const int64_t extra : options_.output_padding.values)
      call_.require_equal("the output padding", extra, 0);
    Row axes = x_.shape().axes();
    axes[channel_axis] = weight_.shape().axes()[weight_feature_axis];
    for (size_t i = 0; i < windows.size(); ++i) {
      Size& length = axes[first_spatial_axis + i].size;
      length = windows[i].places(call_, length);
    }
    const auto [image, map, filter] = project(windows, axes);
    return make(axes, {map, image, filter}, bias);
  }

  Tensor transposed(const Tensor& bias) {
    const std::vector<Window> windows = fit_weight(weight_feature_axis, x_.size(channel_axis));
    const auto extra = padding_per_axis(call_, "the output padding", options_.output_padding, x_);
    Row axes = x_.shape().axes();
    const auto [image, map, filter] = project(windows, axes);
    axes[channel_axis] = weight_.size(weight_channel_axis) * options_.groups;
    for (size_t i = 0; i < windows.size(); ++i) {
      const Window& window = windows[i];
      Size& length = axes[first_spatial_axis + i].size;
      length = (length - 1) * window.stride + window.extent() - 2 * Size(window.padding) + extra[i];
      call_.require_at_most("the output padding", extra[i], std::max(window.stride, window.dilation) - 1);
      call_.require_at_least("the result's length", length, 1);
    }
    return make(axes, {image, map, filter}, bias);
  }

 private:
  struct Projections {
    Indices image;
    Indices map;
    Indices filter;
  };

  // Requires the weight to take x's channels on this axis, and gives its windows.
  std::vector<Window> fit_weight(size_t axis, const Size& channels) {
    Sizes sizes(x_.rank(), inferred);
    sizes[axis] = channels;
    suggest_sizes(weight_, sizes);
    call_.require_rank(weight_, x_.rank(), "two axes of channels, and then the window");
    sizes = weight_.sizes();
    call_.require_equal("the weight's number of input channels", sizes[axis], channels);

    const auto stride = positive_per_axis(call_, "the stride", options_.stride, x_);
    const auto padding = padding_per_axis(call_, "the padding", options_.padding, x_);
    const auto dilation = positive_per_axis(call_, "the dilation", options_.dilation, x_);
    std::vector<Window> windows;
    for (size_t i = 0; i < stride.size(); ++i)
      windows.push_back({.size = sizes[first_spatial_axis + i],
                         .stride = stride[i],
                         .padding = padding[i],
                         .dilation = dilation[i]});
    return windows;
  }

  Projections project(const std::vector<Window>& windows, const Row& map_axes) {
    const Size features_per_group =
        call_.divided("the filters", weight_.size(weight_feature_axis), options_.groups);
    const Index sample = iterate(x_.size(0));
    const Index group = iterate(options_.groups);
    const Index feature = features_per_group * group + iterate(features_per_group);
    const Index channel = iterate(weight_.size(weight_channel_axis));
    Projections indices{.image = {sample, weight_.size(weight_channel_axis) * group + channel},
                        .map = {sample, feature},
                        .filter = {feature, channel}};
    for (size_t i = 0; i < windows.size(); ++i) {
      indices.map.push_back(iterate(map_axes[first_spatial_axis + i].size));
      indices.filter.push_back(iterate(windows[i].size));
      indices.image.push_back(windows[i].read(indices.map.back(), indices.filter.back()));
    }
    return indices;
  }

  Tensor make(const Row& axes, const std::vector<Indices>& projections, const Tensor& bias) const {
    const Tensor product = call_.make(
        {.shape = with_axes(x_.shape(), axes), .projections = projections, .forward = multiply_add});
    return add_bias("nc...,c->nc...", product, bias, call_.where());
  }

  OpCall call_;
  Tensor x_;
  Tensor weight_;
  ConvOptions options_;
};

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
              Where where) {
  return Convolution("conv1d", 1, x, weight, options, where).direct(bias);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
              Where where) {
  return Convolution("conv2d", 2, x, weight, options, where).direct(bias);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
                        Where where) {
  return Convolution("conv_transpose1d", 1, x, weight, options, where).transposed(bias);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
                        Where where) {
  return Convolution("conv_transpose2d", 2, x, weight, options, where).transposed(bias);
}

}  // namespace graft
