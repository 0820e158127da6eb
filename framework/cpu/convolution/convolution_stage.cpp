// A pass of a convolution by one of Graft's own methods, where one suits it, and else by oneDNN.
//
// Winograd's method multiplies values that a direct convolution does not: neighbours within a tile, and the
// zeros of the padding. With a NaN or an infinity that shows, so such a share is done again directly.

#include "framework/cpu/convolution/convolution_stage.h"

#include <algorithm>
#include <optional>
#include <span>

#include "framework/base/rounding.h"
#include "framework/cpu/backend.h"
#include "framework/cpu/convolution/choice.h"
#include "framework/cpu/convolution/direct.h"
#include "framework/cpu/convolution/shares.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/onednn/convolution_stage.h"

namespace graft::cpu {
namespace convolution {
namespace {

class MethodStage : public runtime::Stage {
 public:
  MethodStage(const ir::Convolution& form, ir::Engine pass, const Method& method,
              const runtime::Slicing& slicing)
      : form_(form),
        largest_(sizes_of(form, pass).with_samples(slicing.counts.front())),
        adds_terms_(slicing.adds_to_target),
        runner_(method.make_runner(largest_)),
        direct_(direct_method.make_runner(largest_)) {
    if (slicing.tasks > 0) tasks_.emplace(method, largest_, slicing.tasks, adds_terms_);
    implementation = method.name;
    term_offset_ = round_up(std::max(runner_->scratch_floats, direct_->scratch_floats), floats_in_line);
    const int64_t term_floats = adds_terms_ ? round_up(largest_.filter_elements(), floats_in_line) : 0;
    scratch_bytes = (term_offset_ + term_floats) * size_of(ElementType::f32);
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    if (!tasks_) {
      const Operands operands = operands_of(context, slice);
      return run_share(operands, whole_share(operands), context);
    }
    const Operands operands = operands_of(context, {.count = largest_.image.samples});
    for (int64_t task = slice.begin; task < slice.begin + slice.count; ++task)
      run_share(operands, (*tasks_)[task], context);
  }

 private:
  Operands operands_of(const runtime::StageContext& context, runtime::Slice samples) const {
    const auto first_sample = [&](const ir::Convolution::View& view) {
      return context[view.node].at<float>(view.offset + samples.begin * view.strides[0]);
    };
    Operands operands = largest_.with_samples(samples.count);
    operands.image.data = first_sample(form_.image);
    operands.features.data = first_sample(form_.features);
    operands.filter = context[form_.filter.node].at<float>(form_.filter.offset);
    return operands;
  }

  void run_share(Operands operands, const Share& share, const runtime::StageContext& context) const {
    if (share.is_empty()) return;
    auto* const scratch = reinterpret_cast<float*>(context.scratch);
    const std::span<float> total(operands.filter, static_cast<size_t>(operands.filter_elements()));
    if (adds_terms_) operands.filter = scratch + term_offset_;
    if (!runner_->run(operands, share, scratch)) direct_->run(operands, share, scratch);
    if (adds_terms_) backend().join(ir::Accumulator::add, total, operands.filter);
  }

  ir::Convolution form_;
  Operands largest_;
  bool adds_terms_;  // Each call gives a term of the filter's gradient.
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<Runner> direct_;
  std::optional<Shares> tasks_;  // Without them, a slice is some samples.
  int64_t term_offset_ = 0;      // In the scratch memory.
};

}  // namespace
}  // namespace convolution

std::unique_ptr<runtime::Stage> make_convolution_stage(const ir::Assignment& assignment,
                                                       const runtime::Slicing& slicing) {
  const ir::Convolution form = ir::as_convolution(assignment).value();
  const convolution::Method* const method = convolution::choose_method(form, assignment.engine);
  if (method == nullptr) return make_onednn_convolution_stage(assignment, slicing);
  return std::make_unique<convolution::MethodStage>(form, assignment.engine, *method, slicing);
}

}  // namespace graft::cpu
