#include "optim/split_loss.h"

#include <algorithm>
#include <map>
#include <set>

#include "framework/tensor/detail/reach.h"
#include "optim/detail/batch_dependence.h"

namespace graft {
namespace {

using detail::Dependence;
using detail::GraphState;
using detail::Internals;
using detail::TensorId;
using Kind = Dependence::Kind;

Tensor count_op(const Graph& graph, const std::vector<Tensor>& operands, const Expr& count) {
  return make_op(graph, {.name = "count",
                         .operands = operands,
                         .shape = Shape{},
                         .grad = GradSpec::prohibit,
                         .forward = [&](const Slots& s) { s.v = count; }});
}

// Only its operator's code writes a temporary, so the operator must come first.
Tensor copy_of_temporary(GraphState& state, TensorId temporary) {
  const Tensor owner = state.handle(*state.tensors[temporary].owner);
  return count_op(owner.graph(), {owner}, state.handle(temporary));
}

SplitLoss::Term term_for(GraphState& state, TensorId id, const Dependence& pooled) {
  const Tensor value = state.handle(id);
  if (pooled.divisor) return {.value = value, .count = copy_of_temporary(state, *pooled.divisor)};
  if (pooled.size) return {.value = value, .count = count_op(value.graph(), {}, *pooled.size)};
  return {.value = value};
}

// The same formula on other operands.
Tensor with_operands(GraphState& state, TensorId id, const std::vector<Tensor>& operands) {
  const detail::TensorRecord& record = state.tensors[id];
  const detail::TermPtr formula = detail::formula_of(state, id);
  const auto forward = [&](const Slots& s) {
    const auto to_own_slot = [&](detail::Ref& ref) { ref = Internals::left(s.value(*ref.member)).ref; };
    s.v = Internals::expr(detail::map_refs(formula, to_own_slot));
  };
  return make_op({.name = record.role,
                  .operands = operands,
                  .type = record.type,
                  .grad = record.has_grad ? GradSpec::if_needed : GradSpec::prohibit,
                  .forward = forward},
                 record.where);
}

std::vector<TensorId> inputs_behind(const GraphState& state, TensorId id) {
  std::vector<TensorId> inputs = detail::reach(state, {id});
  std::erase_if(inputs, [&](TensorId each) { return state.tensors[each].kind != TensorKind::input; });
  return inputs;
}

// Where a sample has several labels, a total may as well be one for each sample, such as its share of hits.
bool may_count_labels(GraphState& state, TensorId total, TensorId labels) {
  const Size count = state.shape_of(labels).elements();
  if (count == detail::BatchDependence(state.handle(total)).samples()) return true;
  const detail::TensorRecord& record = state.tensors[total];
  if (record.traits.combines != OpTraits::Combines::by_sum) return false;
  // A loss that sums has a term for each label.
  return record.traits.states_its_reduction || state.shape_of(record.operands[0]).elements() == count;
}

}  // namespace

SplitLoss::SplitLoss(const Tensor& loss) : loss_(loss) {
  GraphState& state = *Internals::state(loss);
  const TensorId root = Internals::id(loss);
  const detail::BatchDependence dependence(loss);
  samples_ = dependence.samples();

  const Dependence& whole = dependence.of(root);
  if (whole.kind != Kind::pooled && whole.kind != Kind::formula) {
    if (whole.kind != Kind::none) obstacle_ = state.describe(whole.cause);
    terms_.push_back(
        {.value = loss, .count = count_op(loss.graph(), {}, samples_), .takes_given_count = true});
    return;
  }

  const auto is_formula = [&](TensorId id) { return dependence.of(id).kind == Kind::formula; };
  std::set<TensorId> pooled;
  if (whole.kind == Kind::pooled) pooled.insert(root);
  for (const TensorId id : detail::reach(state, {root}, is_formula)) {
    formulas_.push_back(state.handle(id));
    for (const TensorId operand : state.tensors[id].operands) {
      if (dependence.of(operand).kind == Kind::pooled) pooled.insert(operand);
    }
  }
  for (const TensorId id : pooled) terms_.push_back(term_for(state, id, dependence.of(id)));

  // A sum may be a mean in disguise, unless the loss does its own counting or is a plain `Reduction::sum`.
  const auto is_tally = [](const Term& term) { return !term.count && !term.value.has_grad(); };
  const bool counts_for_itself = !is_one_term() && std::ranges::any_of(terms_, is_tally);
  if (counts_for_itself || state.tensors[root].traits.states_its_reduction) return;
  for (Term& term : terms_) term.takes_given_count = !term.count;
}

void SplitLoss::require_splittable(const std::string& advice) const {
  if (obstacle_.empty()) return;
  throw Error(text('\'', loss_.name(), "' cannot be put together from parts of a batch, as ", obstacle_,
                   " does not follow from sums or means over single samples: ", advice));
}

Tensor SplitLoss::joined(const std::vector<Tensor>& values, GradSpec rest) const {
  GraphState& state = *Internals::state(loss_);
  std::map<TensorId, Tensor> copies;
  for (size_t i = 0; i < terms_.size(); ++i) copies[Internals::id(terms_[i].value)] = values.at(i);
  const auto stand_in = [&](TensorId id) {
    if (copies.contains(id)) return copies.at(id);
    return rest == GradSpec::prohibit ? stop_gradient(state.handle(id)) : state.handle(id);
  };
  for (const Tensor& formula : formulas_) {
    const TensorId id = Internals::id(formula);
    std::vector<Tensor> operands;
    for (const TensorId operand : state.tensors[id].operands) operands.push_back(stand_in(operand));
    copies[id] = with_operands(state, id, operands);
  }
  return copies.at(Internals::id(loss_));
}

Tensor labels_counted_by(const Tensor& loss, const Tensor& total) {
  GraphState& state = *Internals::state(loss);
  const std::vector<TensorId> read = inputs_behind(state, state.id_of(total));
  for (const TensorId id : detail::reach(state, {Internals::id(loss)})) {
    // A loss over labels counts them in a temporary, and has them as its second operand.
    if (!state.tensors[id].traits.states_its_reduction) continue;
    const std::optional<TensorId> labelled = detail::scalar_temporary(state, id, "labelled");
    if (!labelled || state.tensors[id].operands.size() < 2) continue;
    const TensorId labels = state.tensors[id].operands[1];
    const bool reads_labels = std::ranges::includes(read, inputs_behind(state, labels));
    if (reads_labels && may_count_labels(state, state.id_of(total), labels))
      return copy_of_temporary(state, *labelled);
  }
  return {};
}

}  // namespace graft
