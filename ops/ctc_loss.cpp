// The targets are spelt out with a blank around each label, and each place in that is a *state*:
//
//   targets  a b b        =>        states  _ a _ b _ b _
//
// From frame to frame, a path stays in its state, advances by one, or skips a blank between two different
// labels. A scan carries each state's *score*: the log of the probability of all paths that have reached it.
#include "ops/ctc_loss.h"

#include <cmath>

#include "framework/tensor/scan.h"
#include "ops/concat.h"
#include "ops/detail/checked_values.h"
#include "ops/reduce.h"

namespace graft {
namespace {

using namespace detail;

constexpr int frame_axis = 1;
constexpr int class_axis = 2;
constexpr int state_axis = 1;  // Of the scores.

// The score of a state that no path reaches. -inf would give NaN where two such scores are subtracted.
constexpr double unreachable = -1e30;

class CtcPaths {
 public:
  CtcPaths(OpCall& call, const Tensor& log_probs, const Tensor& targets, const CtcOptions& options)
      : call_(call),
        log_probs_(log_probs),
        options_(options),
        states_(2 * targets.size(1) + 1),
        per_sample_(log_probs.shape().replaced(class_axis, {}).replaced(frame_axis, {})),
        per_state_(log_probs.shape().replaced(class_axis, {states_}).replaced(frame_axis, {})),
        sample_(iterate(log_probs.size(0))),
        label_(iterate(targets.size(1))),
        state_(iterate(states_)),
        frame_counts_(lengths_or_all("input lengths", options.input_lengths, log_probs.size(frame_axis))),
        label_counts_(lengths_or_all("target lengths", options.target_lengths, targets.size(1))),
        labels_(checked_labels(targets)) {}

  // Each sample's loss. For a mean, it is divided by the sample's number of labels.
  Tensor losses() const {
    const Tensor skip_scores = scores_of_skips();
    const auto take_frame = [&](const ScanStep& step) {
      return ScanResult{.carries = {next_scores(step, skip_scores)}};
    };
    const ScanResult after_all =
        scan({first_scores()}, {scores_of_frames()}, take_frame, {.axis = frame_axis}, call_.where());
    const Tensor total = logsumexp(final_states(after_all.carries[0]), {.axes = {state_axis}}, call_.where());

    const auto forward = [&](const Slots& s) {
      const Expr divisor = options_.reduction == Reduction::mean ? max(s.v2, 1) : Expr(1);
      s.v = select(s.v1 < unreachable / 2, options_.zero_infinity ? 0 : INFINITY, -s.v1 / divisor);
    };
    return call_.make({.operands = {total, label_counts_},
                       .shape = per_sample_,
                       .projections = {{sample_}, {sample_}, {sample_}},
                       .forward = forward});
  }

 private:
  // A tensor that needs no gradient, and whose code names what it reads.
  Tensor table(const Shape& shape, ElementType type, const OpCode& forward) const {
    const OpSpec spec{
        .name = "ctc_loss", .shape = shape, .type = type, .grad = GradSpec::prohibit, .forward = forward};
    return make_op(log_probs_.graph(), spec, call_.where());
  }

  Tensor lengths_or_all(const std::string& what, const Tensor& lengths, const Size& longest) {
    if (!lengths) return table(per_sample_, ElementType::i32, [&](const Slots& s) { s.v = longest; });
    call_.require_rank(lengths, 1, "[n]");
    call_.require_equal("the number of " + what, lengths.size(0), log_probs_.size(0));
    return checked_lengths(call_, "the " + what, lengths, longest);
  }

  // The targets, with a valid label in place of their padding.
  Tensor checked_labels(const Tensor& targets) const {
    const int32_t any_label = options_.blank == 0 ? 1 : 0;
    const Tensor labels = table(targets.shape(), ElementType::i32, [&](const Slots& s) {
      const Expr is_given = position(label_) < label_counts_.value()(sample_);
      s.v(sample_, label_) = select(is_given, targets.value()(sample_, label_), any_label);
    });
    const auto is_a_label = [&](const Expr& label) {
      return (label >= 0) * (label < log_probs_.size(class_axis)) * (label != options_.blank);
    };
    return checked_values(call_, labels, is_a_label,
                          text("one of the targets '", targets.name(), "' is no class, or is the blank, ",
                               options_.blank, ". If it is padding, give the target_lengths"));
  }

  // Before the first frame, all paths are in the first state.
  Tensor first_scores() const {
    return table(per_state_, ElementType::f32,
                 [&](const Slots& s) { s.v(sample_, state_) = select(position(state_), unreachable, 0); });
  }

  // What it adds to a path's score to enter each state by a skip.
  Tensor scores_of_skips() const {
    return table(per_state_, ElementType::f32, [&](const Slots& s) {
      const Expr differ = labels_.value()(sample_, label_ + 1) != labels_.value()(sample_, label_);
      s.v = unreachable;
      s.v(sample_, 2 * (label_ + 1) + 1) = select(differ, 0, unreachable);
    });
  }

  // [n, frames, states]: the log-probability of each state's class.
  Tensor scores_of_frames() const {
    const Tensor classes = table(per_state_, ElementType::i32, [&](const Slots& s) {
      s.v = options_.blank;
      s.v(sample_, 2 * label_ + 1) = labels_.value()(sample_, label_);
    });
    const Index frame = iterate(log_probs_.size(frame_axis));
    const auto forward = [&](const Slots& s) {
      s.v(sample_, frame, state_) = s.v1(sample_, frame, lookup(s.v2(sample_, state_)));
    };
    return call_.make({.operands = {log_probs_, classes},
                       .shape = log_probs_.shape().replaced(class_axis, {states_}),
                       .forward = forward});
  }

  // A sample whose frames have ended keeps its scores.
  Tensor next_scores(const ScanStep& step, const Tensor& skip_scores) const {
    const Tensor before =
        pad(step.carries[0], {{.axis = state_axis, .before = 2}}, unreachable, call_.where());
    const Indices here{sample_, state_};
    const Indices stayed{sample_, state_ + 2};
    const Indices advanced{sample_, state_ + 1};
    const Indices& skipped = here;
    const Expr has_frame = step.index.value() < frame_counts_.value()(sample_);

    const auto by_skip = [&](const Slots& s) { return s.v1.at(skipped) + s.v3.at(here); };
    const auto per_state = [&](const Slots& s, const char* name) {
      return s.temp(name, per_state_).at(here);
    };
    const auto weight = [&](const Slots& s, const Expr& score) { return exp(score - per_state(s, "peak")); };
    const auto forward = [&](const Slots& s) {
      const Place peak = per_state(s, "peak") = max(max(s.v1.at(stayed), s.v1.at(advanced)), by_skip(s));
      const Place total = per_state(s, "total") =
          weight(s, s.v1.at(stayed)) + weight(s, s.v1.at(advanced)) + weight(s, by_skip(s));
      const Expr of_frame = max(s.v2.at(here), unreachable);
      s.v.at(here) = select(has_frame, peak + (log(total) + of_frame), s.v1.at(stayed));
    };
    // Derived code would also go through the peak, which cancels out.
    const auto backprop = [&](const Slots& s) {
      const Expr flow = select(has_frame, s.g.at(here), 0);
      const Expr share = flow / per_state(s, "total");
      s.g1.at(stayed) += select(has_frame, share * weight(s, s.v1.at(stayed)), s.g.at(here));
      s.g1.at(advanced) += share * weight(s, s.v1.at(advanced));
      s.g1.at(skipped) += share * weight(s, by_skip(s));
      s.g2.at(here) += flow;
    };
    return call_.make({.operands = {before, step.slices[0], skip_scores, frame_counts_, step.index},
                       .shape = per_state_,
                       .forward = forward,
                       .backprop = backprop});
  }

  // A path ends at the last label, or at the blank after it.
  Tensor final_states(const Tensor& scores) const {
    const auto forward = [&](const Slots& s) {
      const Expr states_left = 2.0 * s.v2(sample_) - position(state_);
      const Expr is_final = (states_left == 0) + (states_left == 1);
      s.v(sample_, state_) = select(is_final, s.v1(sample_, state_), unreachable);
    };
    return call_.make({.operands = {scores, label_counts_}, .shape = per_state_, .forward = forward});
  }

  OpCall& call_;
  const Tensor& log_probs_;
  const CtcOptions& options_;
  Size states_;
  Shape per_sample_;
  Shape per_state_;
  Index sample_;
  Index label_;
  Index state_;
  Tensor frame_counts_;
  Tensor label_counts_;
  Tensor labels_;
};

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const CtcOptions& options, Where where) {
  OpCall call("ctc_loss", {log_probs, targets, options.input_lengths, options.target_lengths}, where);
  call.require_rank(log_probs, 3, "[n, frames, classes]");
  call.require_rank(targets, 2, "[n, labels]");
  call.require_integers(targets);
  call.require_equal("axis 0 of the targets", targets.size(0), log_probs.size(0));
  call.require_at_least("the number of classes", log_probs.size(class_axis), 2);
  call.require_at_least("the blank", options.blank, 0);
  call.require_at_most("the blank", options.blank, log_probs.size(class_axis) - 1);

  Tensor losses = CtcPaths(call, log_probs, targets, options).losses();
  if (options.reduction == Reduction::none) return losses;
  return options.reduction == Reduction::mean ? mean(losses, {}, where) : sum(losses, {}, where);
}

}  // namespace graft
