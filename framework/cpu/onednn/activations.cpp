#include "framework/cpu/onednn/activations.h"

#include <algorithm>
#include <array>
#include <utility>

namespace graft::cpu {
namespace {

using View = ir::Convolution::View;

dnnl::memory::desc channels_last(const View& view) {
  using Tag = dnnl::memory::format_tag;
  constexpr std::array by_spatial_axes{Tag::nwc, Tag::nhwc, Tag::ndhwc};
  const size_t spatial_axes = view.dims.size() - 2;  // After the sample and the channel.
  return {view.dims, dnnl::memory::data_type::f32, by_spatial_axes.at(spatial_axes - 1)};
}

Activations::Role role_in(ir::Engine pass, ir::Engine writer) {
  return pass == writer ? Activations::Role::written : Activations::Role::read;
}

}  // namespace

// An axis of size 1 may have no stride at all, which oneDNN would take for a broadcast.
dnnl::memory::desc as_stored(View view) {
  std::ranges::replace(view.strides, 0, 1);
  return strided(view.dims, view.strides);
}

Activations::Activations(View view, int64_t samples, Role role, size_t parts)
    : view_(std::move(view)), role_(role) {
  view_.dims[0] = samples;
  desc_ = channels_last(view_);
  if (view_.has_strides(desc_.get_strides())) return;
  const dnnl::memory::desc stored = as_stored(view_);
  reorder_ = role == Role::written ? Primitive::reorder(desc_, stored, parts)
                                   : Primitive::reorder(stored, desc_, parts);
}

int64_t Activations::place_copy(int64_t offset) {
  copy_offset_ = offset;
  return reorder_ ? offset + aligned_bytes(desc_) : offset;
}

float* Activations::before_pass(const runtime::StageContext& context, runtime::Slice slice) const {
  if (!reorder_) return stored(context, slice);
  if (role_ == Role::read) reorder_.run(context, {stored(context, slice), copy(context)});
  return copy(context);
}

void Activations::after_pass(const runtime::StageContext& context, runtime::Slice slice) const {
  if (reorder_ && role_ == Role::written) reorder_.run(context, {copy(context), stored(context, slice)});
}

float* Activations::stored(const runtime::StageContext& context, runtime::Slice slice) const {
  return context[view_.node].at<float>(view_.offset + slice.begin * view_.strides[0]);
}

float* Activations::copy(const runtime::StageContext& context) const {
  return reinterpret_cast<float*>(context.scratch + copy_offset_);
}

ActivationPair::ActivationPair(const ir::Convolution& form, ir::Engine pass, int64_t samples, size_t parts)
    : image(form.image, samples, role_in(pass, ir::Engine::convolution_to_image), parts),
      features(form.features, samples, role_in(pass, ir::Engine::convolution), parts) {}

int64_t ActivationPair::place_copies(int64_t pass_bytes) {
  const int64_t start =
      std::max({pass_bytes, image.reorder_scratch_bytes(), features.reorder_scratch_bytes()});
  return features.place_copy(image.place_copy(start));
}

ActivationPair::Pointers ActivationPair::before_pass(const runtime::StageContext& context,
                                                     runtime::Slice slice) const {
  return {.image = image.before_pass(context, slice), .features = features.before_pass(context, slice)};
}

void ActivationPair::after_pass(const runtime::StageContext& context, runtime::Slice slice) const {
  image.after_pass(context, slice);
  features.after_pass(context, slice);
}

}  // namespace graft::cpu
