// A pass of a convolution by one of Graft's own methods, where one suits it, and else by oneDNN.
//
// The methods multiply values that a direct convolution does not: neighbours within a tile, or the zeros of
// the padding. With a NaN or an infinity that shows, so a slice whose result has one is done again by oneDNN.

#include "framework/cpu/convolution/convolution_stage.h"

#include <algorithm>
#include <map>
#include <span>

#include "framework/base/rounding.h"
#include "framework/cpu/backend.h"
#include "framework/cpu/convolution/choice.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/onednn/activations.h"
#include "framework/cpu/onednn/convolution_stage.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/threads.h"

namespace graft::cpu {
namespace convolution {
namespace {

int64_t bytes_of_lines(int64_t floats) {
  return round_up(floats, floats_in_line) * size_of(ElementType::f32);
}

class MethodStage : public runtime::Stage {
 public:
  MethodStage(const ir::Assignment& assignment, const runtime::Slicing& slicing, Choice choice)
      : assignment_(assignment),
        form_(ir::as_convolution(assignment).value()),
        threads_(slicing.library_threads),
        sums_slices_(slicing.adds_to_target) {
    const Operands largest = sizes_of(form_, slicing.counts.front());
    method_ = make_method(choice, largest, assignment.engine);
    implementation = method_->name;
    kept_bytes = bytes_of_lines(method_->kept_floats);

    // The scratch memory holds each worker's own, then the term, then the copies of the activations.
    worker_bytes_ = bytes_of_lines(method_->scratch_floats);
    const int64_t term_bytes = sums_slices_ ? bytes_of_lines(largest.filter_elements()) : 0;
    for (const int64_t samples : slicing.counts) {
      ActivationPair& pair = activations_[samples] =
          ActivationPair(form_, assignment.engine, samples, slicing.parts);
      scratch_bytes = std::max(scratch_bytes, pair.place_copies(threads_ * worker_bytes_ + term_bytes));
    }
  }

  void begin(const runtime::StageContext& context) override {
    method_->prepare(with_filter(context, 0), reinterpret_cast<float*>(context.kept));
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    const ActivationPair& activations = activations_.at(slice.count);
    const auto [image, features] = activations.before_pass(context, slice);
    Operands operands = with_filter(context, slice.count);
    operands.image.data = image;
    operands.features.data = features;
    // This slice's term of the filter's gradient is kept apart until it is known to be finite.
    const std::span<float> total(operands.filter, static_cast<size_t>(operands.filter_elements()));
    if (sums_slices_) operands.filter = scratch_of(context, threads_);

    if (!run_method(operands, context)) return run_directly(context, slice);
    activations.after_pass(context, slice);
    if (sums_slices_) backend().join(ir::Accumulator::add, total, operands.filter);
  }

 private:
  Operands with_filter(const runtime::StageContext& context, int64_t samples) const {
    Operands operands = sizes_of(form_, samples);
    operands.filter = context[form_.filter.node].at<float>(form_.filter.offset);
    return operands;
  }

  float* scratch_of(const runtime::StageContext& context, int worker) const {
    return reinterpret_cast<float*>(context.scratch + worker * worker_bytes_);
  }

  bool run_method(const Operands& operands, const runtime::StageContext& context) const {
    const auto run_share = [&](int worker) {
      return method_->run(operands, {.index = worker,
                                     .team = threads_,
                                     .scratch = scratch_of(context, worker),
                                     .kept = reinterpret_cast<float*>(context.kept)});
    };
    if (threads_ == 1) return run_share(0);

    bool is_finite = true;
#pragma omp parallel for schedule(static, 1) num_threads(threads_) reduction(&& : is_finite)
    for (int worker = 0; worker < threads_; ++worker) is_finite = run_share(worker) && is_finite;
    return is_finite;
  }

  // This is rare, so its code and its memory are not kept ready.
  void run_directly(const runtime::StageContext& context, runtime::Slice slice) const {
    const runtime::LibraryThreads threads(threads_);
    const std::unique_ptr<runtime::Stage> direct = make_onednn_convolution_stage(
        assignment_, {.counts = {slice.count}, .library_threads = threads_, .adds_to_target = sums_slices_});
    const runtime::Buffer memory(direct->kept_bytes + direct->scratch_bytes, "a direct convolution");
    const runtime::StageContext own{
        .memory = context.memory, .kept = memory.data(), .scratch = memory.data() + direct->kept_bytes};
    direct->begin(own);
    direct->run(own, slice);
    direct->end(own);
  }

  ir::Assignment assignment_;
  ir::Convolution form_;
  int threads_;       // That share one slice.
  bool sums_slices_;  // Only the filter's gradient is a sum over samples.
  std::unique_ptr<Method> method_;
  int64_t worker_bytes_ = 0;
  std::map<int64_t, ActivationPair> activations_;  // By the number of samples.
};

}  // namespace
}  // namespace convolution

std::unique_ptr<runtime::Stage> make_convolution_stage(const ir::Assignment& assignment,
                                                       const runtime::Slicing& slicing) {
  using convolution::Choice;
  const Choice choice = convolution::choose_method(ir::as_convolution(assignment).value(), assignment.engine);
  if (choice == Choice::onednn) return make_onednn_convolution_stage(assignment, slicing);
  return std::make_unique<convolution::MethodStage>(assignment, slicing, choice);
}

}  // namespace graft::cpu
