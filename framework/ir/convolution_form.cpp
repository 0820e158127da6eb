#include "framework/ir/convolution_form.h"

#include <algorithm>

namespace graft::runtime {
namespace {

// oneDNN wants each axis to step over all that the axes of shorter stride span, which a diagonal may not.
bool is_nested(const ConvolutionForm::View& view) {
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

}  // namespace

ConvolutionForm::ConvolutionForm(const ir::Assignment& assignment) {
  const ir::Extents& space = assignment.space;
  const ir::Access& first = assignment.value.args[0].access;
  const ir::Access& second = assignment.value.args[1].access;
  const ir::Engine engine = assignment.engine;
  const ir::Access& image_access = engine == ir::Engine::convolution            ? first
                                   : engine == ir::Engine::convolution_to_image ? assignment.target
                                                                                : second;
  const ir::Access& feature_access = engine == ir::Engine::convolution ? assignment.target : first;
  const ir::Access& filter_access = engine == ir::Engine::convolution_to_filter ? assignment.target : second;

  const auto view = [&](const ir::Access& access, const std::vector<size_t>& iterators) {
    const ir::Index address = ir::address(access);
    View result{access.node, address.offset};
    for (const size_t i : iterators) {
      result.dims.push_back(space[i]);
      result.strides.push_back(address.scale(i));
    }
    return result;
  };
  const auto activations = [&](const ir::Access& access, size_t channel, std::vector<size_t> iterators) {
    iterators.insert(iterators.begin(), {sample, space[channel] == 1 ? size_t{group} : channel});
    View result = view(access, iterators);
    result.dims[1] = space[group] * space[channel];
    is_regular &= space[group] == 1 || ir::address(access).scale(group) == result.strides[1] * space[channel];
    return result;
  };

  const size_t rank = (space.size() - first_position) / 2;
  std::vector<size_t> outputs;
  std::vector<size_t> filter_axes{group, output_channel, input_channel};
  image = activations(image_access, input_channel, {});
  for (size_t output = first_position; output < first_position + rank; ++output) {
    const size_t kernel = output + rank;
    outputs.push_back(output);
    filter_axes.push_back(kernel);
    const auto& [index, extent, stride] = *std::ranges::find_if(
        image_access.subscripts,
        [&](const ir::Subscript& subscript) { return subscript.index.scale(output) != 0; });
    image.offset -= index.offset * stride;
    image.dims.push_back(extent);
    image.strides.push_back(stride);
    strides.push_back(index.scale(output));
    dilations.push_back(index.scale(kernel));
    const int64_t overhang = ir::range(index, space).high + 1 - extent;
    // Some of oneDNN's kernels go wrong on an output position that sees nothing but padding.
    const int64_t reach = dilations.back() * (space[kernel] - 1);
    is_regular &= -index.offset <= reach && overhang <= reach;
    padding_before.push_back(-index.offset);
    padding_after.push_back(std::max<int64_t>(overhang, 0));
    is_regular &=
        strides.back() > 0 && dilations.back() > 0 && index.offset <= 0 && overhang > -strides.back();
  }
  features = activations(feature_access, output_channel, outputs);
  filter = view(filter_access, filter_axes);
  is_regular &= is_nested(image) && is_nested(features) && is_nested(filter);
}

}  // namespace graft::runtime
