#include "framework/cpu/convolution/choice.h"

#include "framework/cpu/convolution/direct.h"
#include "framework/cpu/convolution/pointwise.h"
#include "framework/cpu/convolution/winograd.h"

namespace graft::cpu::convolution {
namespace {

using View = ir::Convolution::View;

// Whether `Operands` can describe it.
bool is_plain(const ir::Convolution& form) {
  const bool has_one_group = form.filter.dims[0] == 1;
  const bool has_two_axes = form.strides.size() == 2;
  return has_one_group && has_two_axes && form.filter.has_strides(ir::row_major_strides(form.filter.dims));
}

Images images_of(const View& view) {
  return {.samples = view.dims[0], .height = view.dims[2], .width = view.dims[3], .channels = view.dims[1]};
}

bool lies_as(const View& view, bool is_planar) {
  Images images = images_of(view);
  images.is_planar = is_planar;
  return view.has_strides(
      {images.sample_stride(), images.channel_stride(), images.row_stride(), images.pixel_stride()});
}

// A network's input usually lies so. With more channels, each step of a product would lead to another page.
bool reads_planes(const ir::Convolution& form, ir::Engine pass) {
  const bool has_few_channels = images_of(form.image).channels < channel_unit;
  return pass != ir::Engine::convolution_to_image && has_few_channels &&
         lies_as(form.image, /*is_planar=*/true);
}

}  // namespace

const Method* choose_method(const ir::Convolution& form, ir::Engine pass) {
  if (!is_plain(form)) return nullptr;
  const Operands sizes = sizes_of(form, pass).with_samples(1);
  if (suits_winograd(sizes)) return &winograd_method;
  if (suits_pointwise(sizes)) return &pointwise_method;
  return suits_direct(sizes) ? &direct_method : nullptr;
}

Operands sizes_of(const ir::Convolution& form, ir::Engine pass) {
  const auto window = [&](size_t axis) {
    constexpr size_t first_tap_axis = 3;  // After the group and the two channels.
    return Window{.taps = form.filter.dims[first_tap_axis + axis],
                  .stride = form.strides[axis],
                  .dilation = form.dilations[axis],
                  .padding = form.padding_before[axis]};
  };
  Operands sizes{.pass = pass,
                 .image = images_of(form.image),
                 .features = images_of(form.features),
                 .down = window(0),
                 .across = window(1)};
  sizes.image.is_planar = reads_planes(form, pass);
  return sizes;
}

bool takes_image(const ir::Convolution& form, ir::Engine pass) {
  return lies_as(form.image, /*is_planar=*/false) || reads_planes(form, pass);
}

bool takes_features(const ir::Convolution& form) { return lies_as(form.features, /*is_planar=*/false); }

}  // namespace graft::cpu::convolution
