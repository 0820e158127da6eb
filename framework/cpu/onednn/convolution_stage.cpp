#include <algorithm>
#include <cstring>
#include <map>

#include "framework/cpu/lanes.h"
#include "framework/cpu/onednn/primitive.h"
#include "framework/cpu/onednn/stages.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/ir/convolution.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

using Desc = dnnl::memory::desc;
using View = ir::Convolution::View;
using ir::Engine;

int64_t bytes_of(const Desc& desc) {
  return round_up(static_cast<int64_t>(desc.get_size()), runtime::alignment);
}

// An axis of size 1 may have no stride at all, which oneDNN would take for a broadcast.
Desc describe(View view) {
  std::ranges::replace(view.strides, 0, 1);
  return strided(view.dims, view.strides);
}

bool lies_as(const View& view, const Desc& desc) {
  const ir::Extents strides = desc.get_strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (view.dims[axis] > 1 && view.strides[axis] != strides[axis]) return false;
  }
  return true;
}

// The primitive sees activations channels-last, and the filter in a layout of its own choice.
// What lies otherwise is reordered on the way in or out.
class ConvolutionStage : public runtime::Stage {
 public:
  ConvolutionStage(const ir::Assignment& assignment, const runtime::Slicing& slicing)
      : form_(ir::as_convolution(assignment).value()), engine_(assignment.engine), slicing_(slicing) {
    if (form_.filter.dims[0] == 1) {
      form_.filter.dims.erase(form_.filter.dims.begin());
      form_.filter.strides.erase(form_.filter.strides.begin());
    }
    for (const int64_t samples : slicing.counts) variants_[samples] = make_variant(samples);
  }

  void begin(const runtime::StageContext& context) override {
    for (const auto& [samples, variant] : variants_) {
      if (engine_ != Engine::convolution_to_filter) {
        variant.filter_reorder.run(context,
                                   {locate(form_.filter, 0, context), context.kept + variant.filter});
      } else if (slicing_.adds_to_target) {
        std::memset(context.kept + variant.filter, 0, static_cast<size_t>(variant.filter_bytes));
      }
    }
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    const Variant& variant = variants_.at(slice.count);
    void* const stored_image = locate(form_.image, slice.begin, context);
    void* const stored_features = locate(form_.features, slice.begin, context);
    void* const image = variant.image.reorder ? context.scratch + variant.image.copy : stored_image;
    void* const features =
        variant.features.reorder ? context.scratch + variant.features.copy : stored_features;
    std::byte* const filter = context.kept + variant.filter;
    std::byte* const share = slicing_.adds_to_target ? context.scratch + variant.filter_share : filter;

    if (variant.image.reorder && engine_ != Engine::convolution_to_image)
      variant.image.reorder.run(context, {stored_image, image});
    if (variant.features.reorder && engine_ != Engine::convolution)
      variant.features.reorder.run(context, {stored_features, features});
    variant.primitive.run(context, {image, features, share});
    if (variant.image.reorder && engine_ == Engine::convolution_to_image)
      variant.image.reorder.run(context, {image, stored_image});
    if (variant.features.reorder && engine_ == Engine::convolution)
      variant.features.reorder.run(context, {features, stored_features});
    if (slicing_.adds_to_target) {
      const TileOps& ops = tile_ops();
      ops.accumulate(ir::Accumulator::add)({reinterpret_cast<float*>(filter), 1, 1},
                                           {reinterpret_cast<float*>(share), 0, ops.lanes},
                                           {1, variant.filter_bytes / lane_bytes});
    }
  }

  void end(const runtime::StageContext& context) override {
    if (engine_ != Engine::convolution_to_filter) return;
    for (const auto& [samples, variant] : variants_) {
      variant.filter_reorder.run(context, {context.kept + variant.filter, locate(form_.filter, 0, context)});
    }
  }

 private:
  struct Activations {
    Desc desc;
    Primitive reorder;
    int64_t copy = 0;  // In the scratch memory.
  };
  // For slices of one size.
  struct Variant {
    Primitive primitive;
    Activations image;
    Activations features;
    Primitive filter_reorder;
    int64_t filter = 0;  // In the kept memory.
    int64_t filter_bytes = 0;
    int64_t filter_share = 0;  // One slice's part of the gradient, in the scratch memory.
  };

  static void* locate(const View& view, int64_t sample, const runtime::StageContext& context) {
    return context[view.node].at<float>(view.offset + sample * view.strides[0]);
  }

  Activations activations(View view, int64_t samples, bool is_written) const {
    view.dims[0] = samples;
    const Desc stored = describe(view);
    using Tag = dnnl::memory::format_tag;
    Activations result{Desc(view.dims, dnnl::memory::data_type::f32,
                            std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}.at(view.dims.size() - 3))};
    if (!lies_as(view, result.desc)) {
      result.reorder = is_written ? Primitive::reorder(result.desc, stored, slicing_.parts)
                                  : Primitive::reorder(stored, result.desc, slicing_.parts);
    }
    return result;
  }

  // Its arguments are the image, the features and the filter, whichever of them it writes.
  std::pair<dnnl::primitive_desc_base, std::vector<int>> describe_primitive(const Desc& image,
                                                                            const Desc& features) const {
    const Desc filter(form_.filter.dims, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
    ir::Extents gaps = form_.dilations;
    for (int64_t& gap : gaps) --gap;
    constexpr auto direct = dnnl::algorithm::convolution_direct;
    const dnnl::convolution_forward::primitive_desc forward(
        cpu_engine(), dnnl::prop_kind::forward_training, direct, image, filter, features, form_.strides, gaps,
        form_.padding_before, form_.padding_after, attributes());
    if (engine_ == Engine::convolution) return {forward, {DNNL_ARG_SRC, DNNL_ARG_DST, DNNL_ARG_WEIGHTS}};
    if (engine_ == Engine::convolution_to_image) {
      return {dnnl::convolution_backward_data::primitive_desc(cpu_engine(), direct, image, filter, features,
                                                              form_.strides, gaps, form_.padding_before,
                                                              form_.padding_after, forward, attributes()),
              {DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS}};
    }
    return {dnnl::convolution_backward_weights::primitive_desc(cpu_engine(), direct, image, filter, features,
                                                               form_.strides, gaps, form_.padding_before,
                                                               form_.padding_after, forward, attributes()),
            {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS}};
  }

  Variant make_variant(int64_t samples) {
    Variant variant{.image = activations(form_.image, samples, engine_ == Engine::convolution_to_image),
                    .features = activations(form_.features, samples, engine_ == Engine::convolution)};
    const auto [descriptor, arguments] = describe_primitive(variant.image.desc, variant.features.desc);
    implementation = descriptor.impl_info_str();
    variant.primitive = Primitive(descriptor, arguments, slicing_.parts);

    const Desc packed = descriptor.query_md(dnnl::query::exec_arg_md, arguments.back());
    const Desc stored = describe(form_.filter);
    variant.filter_reorder = engine_ == Engine::convolution_to_filter
                                 ? Primitive::reorder(packed, stored, slicing_.parts, slicing_.adds_to_target)
                                 : Primitive::reorder(stored, packed, slicing_.parts);
    variant.filter = kept_bytes;
    variant.filter_bytes = bytes_of(packed);
    kept_bytes += variant.filter_bytes;

    variant.image.copy =
        std::max({variant.primitive.scratch_bytes(), variant.filter_reorder.scratch_bytes(),
                  variant.image.reorder.scratch_bytes(), variant.features.reorder.scratch_bytes()});
    variant.features.copy = variant.image.copy + (variant.image.reorder ? bytes_of(variant.image.desc) : 0);
    variant.filter_share =
        variant.features.copy + (variant.features.reorder ? bytes_of(variant.features.desc) : 0);
    scratch_bytes =
        std::max(scratch_bytes, variant.filter_share + (slicing_.adds_to_target ? variant.filter_bytes : 0));
    return variant;
  }

  ir::Convolution form_;
  Engine engine_;
  runtime::Slicing slicing_;
  std::map<int64_t, Variant> variants_;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_convolution_stage(const ir::Assignment& assignment,
                                                       const runtime::Slicing& slicing) {
  return std::make_unique<ConvolutionStage>(assignment, slicing);
}

}  // namespace graft::cpu
