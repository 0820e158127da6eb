#include <cmath>

#include "ops/arithmetic.h"
#include "ops/detail/axes.h"
#include "ops/detail/positions.h"
#include "ops/loss.h"

namespace graft {
namespace {

using namespace detail;

// The labels, with class 0 for those that are ignored, so that a lookup refuses only the wrong ones.
Tensor classes_of(const Tensor& labels, int32_t ignored, Where where) {
  return make_op({.name = "class",
                  .operands = {labels},
                  .type = ElementType::i32,
                  .forward = [&](const Slots& s) { s.v = select(s.v1 == ignored, 0, s.v1); }},
                 where);
}

Tensor total_weight(const Tensor& labels, const CrossEntropyOptions& options, Where where) {
  const Indices each = iterate(labels.sizes());
  const auto forward = [&](const Slots& s) {
    const Expr is_counted = s.v1.at(each) != options.ignored_label;
    s.v += select(is_counted, s.value(3)(lookup(s.v2.at(each))), 0);
  };
  return make_op(
      {.name = "total_weight",
       .operands = {labels, classes_of(labels, options.ignored_label, where), options.class_weights},
       .shape = Shape{},
       .grad = GradSpec::prohibit,
       .forward = forward},
      where);
}

// A row's loss is the sum over classes of target * -log(probability), where the target is `sharp` at the
// label, plus `smooth` times the class's weight everywhere.
class CrossEntropy {
 public:
  CrossEntropy(const Grouping& rows, const Tensor& labels, const CrossEntropyOptions& options, Where where)
      : rows_(rows),
        options_(options),
        is_counted_(labels.value().at(rows.group) != options.ignored_label),
        label_(classes_of(labels, options.ignored_label, where).value().at(rows.group)) {}

  void forward(const Slots& s) const {
    write_targets(s);
    const Place logit = s.v1.at(rows_.element);
    const Place peak = per_row(s, "peak").max_with(logit);
    const Place total = per_row(s, "total") += exp(logit - peak);
    const Expr log_total = log(total);
    const Place labelled = s.v1.at(rows_.group)(lookup(label_));
    Expr loss = nonzero_mul(per_row(s, "sharp"), log_total - (labelled - peak));
    if (is_smoothed()) {
      const Place gaps = per_row(s, "gaps") += weight(column()) * (peak - logit);
      loss = loss + nonzero_mul(per_row(s, "smooth"), s.temp("all_weights", {}) * log_total + gaps);
    }
    result(s.v) += loss;
  }

  // The gradient is probability * the targets' sum - target.
  void backprop(const Slots& s) const {
    const Place sharp = per_row(s, "sharp_flow") = result(s.g) * per_row(s, "sharp");
    Expr target = select(position(column()) == label_, sharp, 0);
    Expr mass = sharp;
    if (is_smoothed()) {
      const Place smooth = per_row(s, "smooth_flow") = result(s.g) * per_row(s, "smooth");
      target = target + smooth * weight(column());
      mass = mass + smooth * s.temp("all_weights", {});
    }
    const Place scale = per_row(s, "scale") = nonzero_mul(mass, 1 / per_row(s, "total"));
    const Expr power = exp(s.v1.at(rows_.element) - per_row(s, "peak"));
    s.g1.at(rows_.element) += nonzero_mul(scale, power) - target;
  }

 private:
  bool is_smoothed() const { return options_.smoothing > 0; }
  const Index& column() const { return rows_.element.back(); }
  Place per_row(const Slots& s, const std::string& name) const {
    return s.temp(name, rows_.shape).at(rows_.group);
  }
  Place result(const Place& whole) const {
    return options_.reduction == Reduction::none ? whole.at(rows_.group) : whole;
  }
  Expr weight(const Index& index) const {
    return options_.class_weights ? Expr(options_.class_weights.value()(index)) : Expr(1);
  }

  // The mean's divisor depends on the labels alone. With it known first, one pass over the logits can give
  // both the loss and its gradient. Accumulation and validation find "divisor" and "labelled" by their names.
  void write_targets(const Slots& s) const {
    const Expr label_weight = select(is_counted_, weight(lookup(label_)), 0);
    s.temp("labelled", {}) += is_counted_;
    Expr share = 1;
    if (options_.reduction == Reduction::mean) {
      const Place divisor = s.temp("divisor", {}) += label_weight;
      share = select(divisor, 1 / divisor, 0);
    }
    per_row(s, "sharp") = (1 - options_.smoothing) * label_weight * share;
    if (!is_smoothed()) return;
    per_row(s, "smooth") = options_.smoothing / Expr(rows_.count) * is_counted_ * share;
    s.temp("all_weights", {}) += options_.class_weights ? weight(column()) : Expr(rows_.count);
  }

  const Grouping& rows_;
  const CrossEntropyOptions& options_;
  Expr is_counted_;
  Place label_;
};

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options,
                     Where where) {
  OpCall call("cross_entropy", {logits, labels, options.class_weights}, where);
  call.require_integers(labels);
  call.require_rank(logits, labels.rank() + 1, "the labels' axes, and then the classes");
  for (size_t axis = 0; axis < labels.rank(); ++axis) {
    call.require_equal(text("axis ", axis, " of the labels"), labels.sizes()[axis], logits.sizes()[axis]);
  }
  call.require_at_most("the number of classes", logits.size(-1), detail::max_positions);
  call.require_vector("the class weights", options.class_weights, logits.size(-1));
  call.require_fraction("the smoothing", options.smoothing);
  if (options.reduction == Reduction::mean && options.smoothing > 0 && options.class_weights) {
    // A label of weight 0 still has a loss, so a part of a batch may have a sum though it has no mean.
    CrossEntropyOptions summed = options;
    summed.reduction = Reduction::sum;
    const Tensor weight = total_weight(labels, options, where);
    // Without any weight, the mean is 0.
    const Tensor divisor = graft::where(weight, {weight, where}, {INFINITY, where});
    return cross_entropy(logits, labels, summed, where) / Operand(divisor, where);
  }
  const Grouping rows(call, logits, {.axes = {-1}});
  const CrossEntropy loss(rows, labels, options, where);
  return call.make({.shape = options.reduction == Reduction::none ? rows.shape : Shape{},
                    .forward = [&](const Slots& s) { loss.forward(s); },
                    .backprop = [&](const Slots& s) { loss.backprop(s); },
                    .traits = {.combines = OpTraits::Combines::by_sum, .states_its_reduction = true}});
}

}  // namespace graft
