// One of the three passes of a convolution as calls of oneDNN, one for each slice of its samples.
//
// The primitive sees the image and the features channels-last, and the filter packed in a layout of its own
// choice. What lies otherwise is reordered on the way in or out: activations for each slice, the filter once
// for each thread.

#include "framework/cpu/onednn/convolution_stage.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "framework/cpu/backend.h"
#include "framework/cpu/onednn/activations.h"
#include "framework/cpu/onednn/primitive.h"
#include "framework/ir/convolution.h"

namespace graft::cpu {
namespace {

using Desc = dnnl::memory::desc;
using ir::Engine;

struct ConvolutionDescriptor {
  dnnl::primitive_desc_base descriptor;
  // oneDNN's numbers for the three arrays, which depend on the pass.
  int image = 0;
  int features = 0;
  int filter = 0;
};

ConvolutionDescriptor describe_pass(Engine engine, const ir::Convolution& form, const Desc& image,
                                    const Desc& features) {
  const Desc filter(form.filter.dims, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
  ir::Extents gaps = form.dilations;  // For oneDNN, no dilation is 0.
  for (int64_t& gap : gaps) --gap;
  constexpr auto direct = dnnl::algorithm::convolution_direct;

  const dnnl::convolution_forward::primitive_desc forward(
      cpu_engine(), dnnl::prop_kind::forward_training, direct, image, filter, features, form.strides, gaps,
      form.padding_before, form.padding_after, attributes());
  if (engine == Engine::convolution)
    return {
        .descriptor = forward, .image = DNNL_ARG_SRC, .features = DNNL_ARG_DST, .filter = DNNL_ARG_WEIGHTS};

  if (engine == Engine::convolution_to_image) {
    const dnnl::convolution_backward_data::primitive_desc to_image(
        cpu_engine(), direct, image, filter, features, form.strides, gaps, form.padding_before,
        form.padding_after, forward, attributes());
    return {.descriptor = to_image,
            .image = DNNL_ARG_DIFF_SRC,
            .features = DNNL_ARG_DIFF_DST,
            .filter = DNNL_ARG_WEIGHTS};
  }

  const dnnl::convolution_backward_weights::primitive_desc to_filter(
      cpu_engine(), direct, image, filter, features, form.strides, gaps, form.padding_before,
      form.padding_after, forward, attributes());
  return {.descriptor = to_filter,
          .image = DNNL_ARG_SRC,
          .features = DNNL_ARG_DIFF_DST,
          .filter = DNNL_ARG_DIFF_WEIGHTS};
}

class ConvolutionStage : public runtime::Stage {
 public:
  ConvolutionStage(const ir::Assignment& assignment, const runtime::Slicing& slicing)
      : form_(ir::as_convolution(assignment).value()),
        engine_(assignment.engine),
        sums_slices_(slicing.adds_to_target) {
    // oneDNN wants no axis for a single group.
    if (form_.filter.dims[0] == 1) {
      form_.filter.dims.erase(form_.filter.dims.begin());
      form_.filter.strides.erase(form_.filter.strides.begin());
    }
    for (const int64_t samples : slicing.counts) variants_[samples] = make_variant(samples, slicing.parts);
  }

  void begin(const runtime::StageContext& context) override {
    for (const auto& [samples, variant] : variants_) {
      std::byte* const packed = context.kept + variant.packed_offset;
      if (!writes_filter()) {
        variant.filter_reorder.run(context, {stored_filter(context), packed});
      } else if (sums_slices_) {
        std::memset(packed, 0, static_cast<size_t>(variant.packed_bytes));
      }
    }
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    const Variant& variant = variants_.at(slice.count);
    auto* const packed = reinterpret_cast<float*>(context.kept + variant.packed_offset);
    auto* const term = reinterpret_cast<float*>(context.scratch + variant.term_offset);

    const auto [image, features] = variant.activations.before_pass(context, slice);
    variant.primitive.run(context, {image, features, sums_slices_ ? term : packed});
    variant.activations.after_pass(context, slice);

    if (sums_slices_) {
      const size_t elements = static_cast<size_t>(variant.packed_bytes) / sizeof(float);
      backend().join(ir::Accumulator::add, {packed, elements}, term);
    }
  }

  void end(const runtime::StageContext& context) override {
    if (!writes_filter()) return;
    for (const auto& [samples, variant] : variants_)
      variant.filter_reorder.run(context, {context.kept + variant.packed_offset, stored_filter(context)});
  }

 private:
  // For slices of one size.
  struct Variant {
    ActivationPair activations;
    Primitive primitive;
    Primitive filter_reorder;
    int64_t packed_offset = 0;  // Of the filter, in the kept memory.
    int64_t packed_bytes = 0;
    int64_t term_offset = 0;  // Of one slice's term of the filter's gradient, in the scratch memory.
  };

  bool writes_filter() const { return engine_ == Engine::convolution_to_filter; }

  void* stored_filter(const runtime::StageContext& context) const {
    return context[form_.filter.node].at<float>(form_.filter.offset);
  }

  Variant make_variant(int64_t samples, size_t parts) {
    Variant variant{.activations = ActivationPair(form_, engine_, samples, parts)};
    const ConvolutionDescriptor pass =
        describe_pass(engine_, form_, variant.activations.image.desc(), variant.activations.features.desc());
    implementation = pass.descriptor.impl_info_str();
    variant.primitive = Primitive(pass.descriptor, {pass.image, pass.features, pass.filter}, parts);

    const Desc packed = pass.descriptor.query_md(dnnl::query::exec_arg_md, pass.filter);
    variant.filter_reorder = make_filter_reorder(packed, parts);
    variant.packed_bytes = aligned_bytes(packed);
    place_memory(variant);
    return variant;
  }

  Primitive make_filter_reorder(const Desc& packed, size_t parts) const {
    const Desc stored = as_stored(form_.filter);
    if (!writes_filter()) return Primitive::reorder(stored, packed, parts);
    dnnl::post_ops post_ops;
    if (sums_slices_) post_ops.append_sum();
    return Primitive::reorder(packed, stored, parts, post_ops);
  }

  // The scratch memory holds oneDNN's own, which one primitive uses at a time, then the copies, then the
  // term.
  void place_memory(Variant& variant) {
    variant.packed_offset = kept_bytes;
    kept_bytes += variant.packed_bytes;

    const int64_t for_primitives =
        std::max(variant.primitive.scratch_bytes(), variant.filter_reorder.scratch_bytes());
    int64_t used = variant.activations.place_copies(for_primitives);
    variant.term_offset = used;
    if (sums_slices_) used += variant.packed_bytes;
    scratch_bytes = std::max(scratch_bytes, used);
  }

  ir::Convolution form_;
  Engine engine_;
  bool sums_slices_;                     // Only the filter's gradient is a sum over samples.
  std::map<int64_t, Variant> variants_;  // By the number of samples.
};

}  // namespace

std::unique_ptr<runtime::Stage> make_onednn_convolution_stage(const ir::Assignment& assignment,
                                                              const runtime::Slicing& slicing) {
  return std::make_unique<ConvolutionStage>(assignment, slicing);
}

}  // namespace graft::cpu
