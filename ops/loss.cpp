#include "ops/loss.h"

#include <algorithm>

#include "ops/detail/op_call.h"

namespace graft {
namespace {

using detail::OpCall;
using LossFormula = std::function<Expr(const Expr& prediction, const Expr& target)>;

Sizes sizes_other_than_1(const Tensor& t) {
  Sizes sizes = t.sizes();
  std::erase(sizes, 1);
  return sizes;
}

// Whether one has the other's axes, but for some of size 1 at its front or at its end. Others of size 1 would
// make PyTorch broadcast.
bool line_up(const Sizes& a, const Sizes& b) {
  const auto same_kind = [](const Size& x, const Size& y) { return (x == 1) == (y == 1); };
  const auto shared = std::min(std::ssize(a), std::ssize(b));
  return std::equal(a.begin(), a.begin() + shared, b.begin(), same_kind) ||
         std::equal(a.rbegin(), a.rbegin() + shared, b.rbegin(), same_kind);
}

// The iterators on t's axes of other sizes than 1.
Indices spread(const Indices& iterators, const Tensor& t) {
  Indices indices;
  auto next = iterators.begin();
  for (const Size& size : t.sizes()) indices.push_back(size == 1 ? Index(0) : *next++);
  return indices;
}

Tensor elementwise_loss(const std::string& name, const Tensor& prediction, const Tensor& target,
                        Reduction reduction, Where where, const LossFormula& formula) {
  OpCall call(name, {prediction, target}, where);
  const Sizes sizes = sizes_other_than_1(prediction);
  const Sizes target_sizes = sizes_other_than_1(target);
  if (sizes.size() != target_sizes.size() || !line_up(prediction.sizes(), target.sizes()))
    call.fail("predictions and targets must match one to one");
  for (size_t i = 0; i < sizes.size(); ++i)
    call.require_equal("a size of the targets", target_sizes[i], sizes[i]);

  const Indices iterators = iterate(sizes);
  const Indices element = spread(iterators, prediction);
  const bool is_reduced = reduction != Reduction::none;
  const Expr share = reduction == Reduction::mean ? 1 / Expr(product(sizes)) : Expr(1);
  return call.make({.shape = is_reduced ? Shape{} : prediction.shape(),
                    .projections = {is_reduced ? Indices{} : element, element, spread(iterators, target)},
                    .forward = [&](const Slots& s) { s.v += formula(s.v1, s.v2) * share; },
                    .traits = {.states_its_reduction = true}});
}

}  // namespace

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& target, const LossOptions& options,
                            Where where) {
  // Each side of 0 has a smooth formula. The kinks of `max` and `abs` would lose the second derivative at 0.
  const auto formula = [](const Expr& x, const Expr& y) {
    return select(x > 0, x, 0) - x * y + log1p(exp(select(x > 0, -x, x)));
  };
  return elementwise_loss("binary_cross_entropy", logits, target, options.reduction, where, formula);
}

Tensor mse(const Tensor& prediction, const Tensor& target, const LossOptions& options, Where where) {
  return elementwise_loss("mse", prediction, target, options.reduction, where,
                          [](const Expr& x, const Expr& y) { return (x - y) * (x - y); });
}

Tensor l1(const Tensor& prediction, const Tensor& target, const LossOptions& options, Where where) {
  return elementwise_loss("l1", prediction, target, options.reduction, where,
                          [](const Expr& x, const Expr& y) { return abs(x - y); });
}

Tensor huber(const Tensor& prediction, const Tensor& target, const HuberOptions& options, Where where) {
  const double delta = options.delta;
  if (!(delta > 0))
    OpCall("huber", {prediction, target}, where).fail(text("delta is ", delta, ", but must be above 0"));
  const auto formula = [&](const Expr& x, const Expr& y) {
    const Expr error = abs(x - y);
    // The square of `error` would have no second derivative at 0.
    return select(error < delta, 0.5 * (x - y) * (x - y), delta * (error - 0.5 * delta));
  };
  return elementwise_loss("huber", prediction, target, options.reduction, where, formula);
}

}  // namespace graft
