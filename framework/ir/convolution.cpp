#include "framework/ir/convolution.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace graft::ir {
namespace {

// The inverse of `convolution_value`.
std::optional<ConvolutionAccesses> convolution_accesses(const Assignment& assignment) {
  const Engine engine = assignment.engine;
  const bool is_convolution = engine == Engine::convolution || engine == Engine::convolution_to_image ||
                              engine == Engine::convolution_to_filter;
  if (!is_convolution) return std::nullopt;
  const Access& target = assignment.target;
  const Access& left = assignment.value.left().access;
  const Access& right = assignment.value.right().access;
  if (assignment.engine == Engine::convolution)
    return ConvolutionAccesses{.image = left, .features = target, .filter = right};
  if (assignment.engine == Engine::convolution_to_image)
    return ConvolutionAccesses{.image = target, .features = left, .filter = right};
  return ConvolutionAccesses{.image = right, .features = left, .filter = target};
}

void add_axis(Convolution::View& view, int64_t dim, int64_t stride) {
  view.dims.push_back(dim);
  view.strides.push_back(stride);
}

// Whether each axis steps over all that the axes of shorter stride span, which a diagonal may not.
bool has_nested_axes(const Convolution::View& view) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < view.dims.size(); ++axis) {
    if (view.dims[axis] > 1) axes.emplace_back(view.strides[axis], view.dims[axis]);
  }
  std::ranges::sort(axes);
  int64_t span = 1;
  for (const auto& [stride, dim] : axes) {
    if (stride < span) return false;
    span = stride * dim;
  }
  return true;
}

class ConvolutionReader {
 public:
  ConvolutionReader(const ConvolutionAccesses& accesses, const Extents& space)
      : accesses_(accesses), space_(space) {}

  Convolution read() {
    result_.image = samples_and_channels(accesses_.image, Convolution::input_channel);
    result_.features = samples_and_channels(accesses_.features, Convolution::output_channel);
    result_.filter = without_axes(accesses_.filter);
    for (const size_t i : {Convolution::group, Convolution::output_channel, Convolution::input_channel})
      add_iterator(result_.filter, accesses_.filter, i);

    const size_t spatial_axes = (space_.size() - Convolution::first_position) / 2;
    for (size_t axis = 0; axis < spatial_axes; ++axis) {
      const size_t output = Convolution::first_position + axis;
      const size_t kernel = output + spatial_axes;
      add_iterator(result_.features, accesses_.features, output);
      add_iterator(result_.filter, accesses_.filter, kernel);
      add_window(output, kernel);
    }
    require(has_nested_axes(result_.image));
    require(has_nested_axes(result_.features));
    require(has_nested_axes(result_.filter));
    return std::move(result_);
  }

 private:
  void require(bool is_regular) { result_.is_regular &= is_regular; }

  static Convolution::View without_axes(const Access& access) {
    return {.node = access.node, .offset = address(access).offset};
  }

  void add_iterator(Convolution::View& view, const Access& access, size_t iterator) const {
    add_axis(view, space_[iterator], stride_along(access, iterator));
  }

  // The groups and the channels within each make one axis.
  Convolution::View samples_and_channels(const Access& access, size_t channel) {
    const int64_t groups = space_[Convolution::group];
    const int64_t channels_in_group = space_[channel];
    const int64_t group_stride = stride_along(access, Convolution::group);
    const int64_t channel_stride = channels_in_group == 1 ? group_stride : stride_along(access, channel);
    require(groups == 1 || group_stride == channel_stride * channels_in_group);

    Convolution::View view = without_axes(access);
    add_iterator(view, access, Convolution::sample);
    add_axis(view, groups * channels_in_group, channel_stride);
    return view;
  }

  // Reads the image's subscript `stride * output + dilation * kernel - padding`.
  void add_window(size_t output, size_t kernel) {
    const auto moves_with_output = [&](const Subscript& each) { return each.index.scale(output) != 0; };
    const Subscript& window = *std::ranges::find_if(accesses_.image.subscripts, moves_with_output);
    const int64_t stride = window.index.scale(output);
    const int64_t dilation = window.index.scale(kernel);
    const int64_t padding = -window.index.offset;
    // How far the last window sticks out of the image. It is negative if that window stops short.
    const int64_t overhang = range(window.index, space_).high + 1 - window.extent;

    result_.image.offset += padding * window.stride;
    add_axis(result_.image, window.extent, window.stride);
    result_.strides.push_back(stride);
    result_.dilations.push_back(dilation);
    result_.padding_before.push_back(padding);
    result_.padding_after.push_back(std::max<int64_t>(overhang, 0));

    require(stride > 0 && dilation > 0 && padding >= 0);
    const bool has_room_for_another_window = overhang + stride <= 0;
    require(!has_room_for_another_window);
    // Some of oneDNN's kernels go wrong on an output position that sees nothing but padding.
    const int64_t reach = dilation * (space_[kernel] - 1);
    require(padding <= reach && overhang <= reach);
  }

  ConvolutionAccesses accesses_;
  const Extents& space_;
  Convolution result_;
};

}  // namespace

bool Convolution::View::has_strides(const Extents& wanted) const {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] > 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

int64_t Convolution::output_positions() const {
  return product({features.dims.end() - std::ssize(strides), features.dims.end()});
}

int64_t Convolution::kernel_positions() const {
  return product({filter.dims.end() - std::ssize(strides), filter.dims.end()});
}

std::optional<Convolution> as_convolution(const Assignment& assignment) {
  const std::optional<ConvolutionAccesses> accesses = convolution_accesses(assignment);
  if (!accesses) return std::nullopt;
  return ConvolutionReader(*accesses, assignment.space).read();
}

Expr convolution_value(Engine engine, const ConvolutionAccesses& accesses) {
  const Access& left = engine == Engine::convolution ? accesses.image : accesses.features;
  const Access& right = engine == Engine::convolution_to_filter ? accesses.image : accesses.filter;
  return call(Op::mul, load(left), load(right));
}

}  // namespace graft::ir
