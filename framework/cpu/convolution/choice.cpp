#include "framework/cpu/convolution/choice.h"

#include "framework/cpu/convolution/pointwise.h"
#include "framework/cpu/convolution/unfolding.h"
#include "framework/cpu/convolution/winograd.h"

namespace graft::cpu::convolution {
namespace {

// Whether `Operands` can describe it.
bool is_plain(const ir::Convolution& form) {
  const bool has_one_group = form.filter.dims[0] == 1;
  const bool has_two_axes_without_gaps = form.dilations == ir::Extents{1, 1};
  return has_one_group && has_two_axes_without_gaps &&
         form.filter.has_strides(ir::row_major_strides(form.filter.dims));
}

}  // namespace

Choice choose_method(const ir::Convolution& form, ir::Engine pass) {
  if (!is_plain(form)) return Choice::onednn;
  const Operands sizes = sizes_of(form, 1);
  if (suits_winograd(sizes)) return Choice::winograd;
  if (suits_pointwise(sizes, pass)) return Choice::pointwise;
  if (pass == ir::Engine::convolution_to_filter && suits_unfolding(sizes)) return Choice::unfolding;
  return Choice::onednn;
}

std::unique_ptr<Method> make_method(Choice choice, const Operands& sizes, ir::Engine pass) {
  if (choice == Choice::winograd) return make_winograd(sizes, pass);
  if (choice == Choice::pointwise) return make_pointwise(sizes, pass);
  return make_unfolding(sizes);
}

Operands sizes_of(const ir::Convolution& form, int64_t samples) {
  const auto images = [&](const ir::Convolution::View& view) {
    return Images{
        .samples = samples, .height = view.dims[2], .width = view.dims[3], .channels = view.dims[1]};
  };
  const auto window = [&](size_t axis) {
    constexpr size_t first_tap_axis = 3;  // After the group and the two channels.
    return Window{.taps = form.filter.dims[first_tap_axis + axis],
                  .stride = form.strides[axis],
                  .padding = form.padding_before[axis]};
  };
  return {
      .image = images(form.image), .features = images(form.features), .down = window(0), .across = window(1)};
}

}  // namespace graft::cpu::convolution
