#include "optim/detail/fixed_divisor.h"

#include <algorithm>
#include <vector>

#include "framework/tensor/detail/reach.h"
#include "ops/arithmetic.h"
#include "optim/detail/batch_dependence.h"
#include "optim/split_loss.h"

namespace graft::detail {
namespace {

using Kind = Dependence::Kind;

// A division by 2 is more likely a part of the formula, as in half a sum of squares.
constexpr int64_t least_batch = 3;

bool divides_by(const GraphState& state, TensorId id, int64_t number) {
  const TermPtr formula = formula_of(state, id);
  if (!formula || formula->op != ir::Op::div) return false;
  const Term& divisor = *formula->args[1];
  return divisor.op == ir::Op::constant && divisor.number == static_cast<double>(number);
}

// Whether every way from the term down to the samples passes such a division.
bool is_all_divided(const GraphState& state, const BatchDependence& dependence, TensorId term,
                    int64_t batch) {
  const auto is_undivided = [&](TensorId id) {
    return dependence.of(id).kind != Kind::none && !divides_by(state, id, batch);
  };
  const auto is_pooled = [&](TensorId id) { return dependence.of(id).kind == Kind::pooled; };
  return std::ranges::all_of(reach(state, {term}, is_undivided), is_pooled);
}

}  // namespace

Tensor divided_by_samples(const Tensor& loss, int64_t batch) {
  if (batch < least_batch) return loss;
  const BatchDependence dependence(loss);
  const Kind kind = dependence.of(Internals::id(loss)).kind;
  if (kind != Kind::pooled && kind != Kind::formula) return loss;

  // Beside another sum, as in `sum(mask * errors) / 32 / sum(mask)`, the number stands for something else.
  const SplitLoss split(loss);
  const GraphState& state = *Internals::state(loss);
  std::vector<SplitLoss::Term> sums = split.terms();
  std::erase_if(sums, [](const SplitLoss::Term& term) { return static_cast<bool>(term.count); });
  const auto is_divided = [&](const SplitLoss::Term& sum) {
    return is_all_divided(state, dependence, Internals::id(sum.value), batch);
  };
  if (sums.empty() || !std::ranges::all_of(sums, is_divided)) return loss;

  const auto write_samples = [&](const Slots& s) { s.v = split.samples(); };
  const Tensor samples =
      make_op(loss.graph(), {.name = "samples", .shape = Shape{}, .forward = write_samples});
  std::vector<Tensor> values(split.terms().size());
  std::ranges::transform(split.terms(), values.begin(), [&](const SplitLoss::Term& term) {
    return term.count ? term.value : term.value * static_cast<double>(batch) / samples;
  });
  return split.joined(values);
}

}  // namespace graft::detail
