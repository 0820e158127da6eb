#include "optim/detail/batch_dependence.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

using Kind = Dependence::Kind;

constexpr std::array<std::string_view, 5> nonlinear_reductions{"max", "min", "logsumexp", "l2_norm",
                                                               "variance"};

constexpr std::array<std::string_view, 3> operators_along_an_axis{"softmax", "log_softmax", "cumsum"};

// Without the fills that start a result or a temporary at its neutral value.
std::vector<const Assign*> statements_of(const TensorRecord& record) {
  std::vector<const Assign*> statements;
  for_each_assign(record.forward, [&](const Assign& assign) {
    if (assign.logic) statements.push_back(&assign);
  });
  return statements;
}

bool adds_up(const Assign& assign) {
  return assign.accumulator == ir::Accumulator::add || assign.accumulator == ir::Accumulator::sub;
}

// As a weight that grows with the epoch does: that picks no samples.
bool takes_counter_as_number(GraphState& state, TensorId result, TensorId operand) {
  const TensorRecord& counter = state.tensors[operand];
  if (counter.kind != TensorKind::state || holds_floats(counter.type)) return false;
  return state.shape_of(operand).rank() == 0 && holds_floats(state.tensors[result].type) &&
         formula_of(state, result) != nullptr;
}

// Means over n and over 784 * n weight the parts alike.
bool are_proportional(const Size& a, const Size& b) {
  constexpr int64_t any_size = 101;
  SizeValues values;
  for (const std::string& symbol : (a * b).symbols()) values[symbol] = any_size;
  return a * b.evaluate(values) == b * a.evaluate(values);
}

bool have_one_count(const Dependence& a, const Dependence& b) {
  if (a.size && b.size) return are_proportional(*a.size, *b.size);
  return !a.size && !b.size && a.divisor == b.divisor;
}

}  // namespace

std::optional<TensorId> scalar_temporary(GraphState& state, TensorId result, const std::string& name) {
  for (const Assign* assign : statements_of(state.tensors[result])) {
    const TensorId target = assign->target.id();
    if (state.tensors[target].role == '.' + name && state.shape_of(target).elements() == 1) return target;
  }
  return std::nullopt;
}

TermPtr formula_of(const GraphState& state, TensorId result) {
  const std::vector<const Assign*> statements = statements_of(state.tensors[result]);
  if (statements.size() != 1 || statements[0]->accumulator != ir::Accumulator::set) return nullptr;
  bool reads_only_slots = true;
  for_each_leaf(*statements[0]->value, [&](const Term& leaf) {
    const bool is_number = leaf.op == ir::Op::constant && (!leaf.size || leaf.size->is_number());
    const bool is_slot = leaf.op == ir::Op::load && leaf.ref->slot_of == result && leaf.ref->id() != result;
    reads_only_slots &= is_number || is_slot;
  });
  return reads_only_slots ? statements[0]->value : nullptr;
}

BatchDependence::BatchDependence(const Tensor& result) : state_(Internals::state(result)) {
  const std::vector<TensorId> tensors = reach(*state_, {Internals::id(result)});
  find_batch_axis(tensors);
  for (const TensorId id : tensors) found_.emplace(id, classify(id));
}

void BatchDependence::find_batch_axis(const std::vector<TensorId>& tensors) {
  for (const TensorId id : tensors) {
    if (state_->tensors[id].kind != TensorKind::input) continue;
    const Shape shape = state_->shape_of(id);
    if (shape.rank() == 0) continue;
    const Size first = shape.sizes()[0];
    if (batch_symbols_.empty() && (!first.is_number() || !shape.batch.empty())) samples_ = first;
    for (const std::string& symbol : first.symbols()) batch_symbols_.insert(symbol);
  }
}

bool BatchDependence::grows_with_batch(const Size& size) const {
  return std::ranges::any_of(size.symbols(),
                             [&](const std::string& symbol) { return batch_symbols_.contains(symbol); });
}

size_t BatchDependence::batch_axes(const Shape& shape) const {
  if (samples_.is_number()) return !shape.batch.empty() && shape.batch[0].size == samples_ ? 1 : 0;
  return std::ranges::count_if(shape.sizes(), [&](const Size& size) { return grows_with_batch(size); });
}

// These operators have temporaries without the axis that they work along.
bool BatchDependence::works_along_batch(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  if (std::ranges::count(operators_along_an_axis, record.role) == 0) return false;
  return std::ranges::any_of(statements_of(record), [&](const Assign* assign) {
    return batch_axes(state_->shape_of(assign->target.id())) == 0;
  });
}

bool BatchDependence::reads_batch_size(TensorId id) const {
  bool reads = false;
  for (const Assign* assign : statements_of(state_->tensors[id]))
    for_each_leaf(*assign->value,
                  [&](const Term& leaf) { reads |= leaf.size && grows_with_batch(*leaf.size); });
  return reads;
}

std::optional<TensorId> BatchDependence::operand_that_is(TensorId id, Kind kind) const {
  for (const TensorId operand : state_->tensors[id].operands) {
    if (of(operand).kind == kind && !takes_counter_as_number(*state_, id, operand)) return operand;
  }
  return std::nullopt;
}

Dependence BatchDependence::classify(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  if (const auto mixed = operand_that_is(id, Kind::mixed)) return of(*mixed);
  const Shape shape = state_->shape_of(id);
  const bool reads_pooled = operand_that_is(id, Kind::pooled) || operand_that_is(id, Kind::formula);
  if (const size_t axes = batch_axes(shape); axes > 0) {
    // Not batch norm, for which each part is a batch.
    const bool is_scaled_by_batch = statements_of(record).size() == 1 && reads_batch_size(id);
    const bool is_mixed = axes > 1 || reads_pooled || works_along_batch(id) || is_scaled_by_batch;
    return {.kind = is_mixed ? Kind::mixed : Kind::per_sample, .cause = id};
  }
  if (record.kind != TensorKind::computed) return of_stored(id);

  const auto samples = operand_that_is(id, Kind::per_sample);
  const auto unknown = operand_that_is(id, Kind::unknown);
  if (!samples && !unknown) {
    if (reads_batch_size(id)) return of_batch_size(id);
    if (reads_pooled) return of_arithmetic(id);
    return {.kind = shape.elements().is_number() ? Kind::none : Kind::unknown, .cause = id};
  }
  if (reads_pooled) return {.kind = Kind::mixed, .cause = id};
  if (const auto divisor = scalar_temporary(*state_, id, "divisor"); divisor && shape.elements() == 1)
    return {.kind = Kind::pooled, .divisor = divisor};
  return samples ? of_reduction(id, *samples) : of(*unknown);
}

// Integer state picks batches, and keys random numbers.
Dependence BatchDependence::of_stored(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  const bool is_counter = record.kind == TensorKind::state && holds_integers(record.type);
  const bool varies = record.kind == TensorKind::input || is_counter || !state_->shape_of(id).batch.empty();
  return {.kind = varies ? Kind::unknown : Kind::none, .cause = id};
}

Dependence BatchDependence::of_reduction(TensorId id, TensorId samples) const {
  const TensorRecord& record = state_->tensors[id];
  const Size elements = state_->shape_of(id).elements();
  // An axis of a fixed size may have only moved to another row.
  const bool is_reduced = samples_.is_number() ? elements == 1 : elements.is_number();
  Dependence unknown{.kind = Kind::unknown, .cause = id};
  if (!is_reduced) return unknown;
  if (std::ranges::count(nonlinear_reductions, record.role) > 0) return {.kind = Kind::mixed, .cause = id};
  if (record.role == "mean") return {.kind = Kind::pooled, .size = state_->shape_of(samples).elements()};
  if (record.role == "sum" || record.role == "cross_entropy") return {.kind = Kind::pooled};

  // What is left is `result += f(sample)`, which is a mean if f has the batch's size in it.
  const std::vector<const Assign*> statements = statements_of(record);
  if (statements.size() != 1 || !adds_up(*statements[0])) return unknown;
  Dependence pooled{.kind = Kind::pooled};
  for_each_leaf(*statements[0]->value, [&](const Term& leaf) {
    if (leaf.size && (samples_.is_number() || grows_with_batch(*leaf.size))) pooled.size = leaf.size;
  });
  return pooled;
}

// The batch's size is a sum of ones, and a sum that is divided by it is a mean.
Dependence BatchDependence::of_batch_size(TensorId id) const {
  Dependence mixed{.kind = Kind::mixed, .cause = id};
  const std::vector<const Assign*> statements = statements_of(state_->tensors[id]);
  if (statements.size() != 1 || state_->shape_of(id).elements() != 1) return mixed;
  const Term& value = *statements[0]->value;
  if (value.size) return are_proportional(*value.size, samples_) ? Dependence{.kind = Kind::pooled} : mixed;

  if (value.op != ir::Op::div || value.args[0]->op != ir::Op::load || !value.args[1]->size) return mixed;
  const auto above = found_.find(value.args[0]->ref->id());
  if (above == found_.end()) return mixed;
  const Dependence& sum = above->second;
  if (sum.kind != Kind::pooled || sum.size || sum.divisor) return mixed;
  return {.kind = Kind::pooled, .size = value.args[1]->size};
}

Dependence BatchDependence::of_arithmetic(TensorId id) const {
  const std::vector<TensorId>& operands = state_->tensors[id].operands;
  if (!operand_that_is(id, Kind::formula) && is_linear(id)) {
    const Dependence& first = of(*operand_that_is(id, Kind::pooled));
    const auto agrees = [&](TensorId operand) {
      return of(operand).kind == Kind::none || have_one_count(of(operand), first);
    };
    if (std::ranges::all_of(operands, agrees)) return first;
  }
  const auto is_scalar = [&](TensorId each) { return state_->shape_of(each).elements() == 1; };
  const bool is_formula =
      is_scalar(id) && std::ranges::all_of(operands, is_scalar) && formula_of(*state_, id);
  return {.kind = is_formula ? Kind::formula : Kind::mixed, .cause = id};
}

bool BatchDependence::is_linear(TensorId id) const {
  const std::vector<const Assign*> statements = statements_of(state_->tensors[id]);
  return !statements.empty() && std::ranges::all_of(statements, [&](const Assign* assign) {
    return (adds_up(*assign) || assign->accumulator == ir::Accumulator::set) && degree(*assign->value) == 1;
  });
}

// Of a homogeneous polynomial in what depends on the batch, to which the operator's own temporaries belong.
std::optional<int> BatchDependence::degree(const Term& term) const {
  if (term.op == ir::Op::load) {
    const auto operand = found_.find(term.ref->id());
    return operand != found_.end() && operand->second.kind == Kind::none ? 0 : 1;
  }
  std::vector<int> degrees;
  for (const TermPtr& arg : term.args) {
    const std::optional<int> found = degree(*arg);
    if (!found) return std::nullopt;
    degrees.push_back(*found);
  }
  if (std::ranges::all_of(degrees, [](int each) { return each == 0; })) return 0;
  if (term.op == ir::Op::mul) return degrees[0] + degrees[1];
  const bool is_sum = term.op == ir::Op::add || term.op == ir::Op::sub;
  const bool keeps_degree = term.op == ir::Op::identity || term.op == ir::Op::neg ||
                            (is_sum && degrees[0] == degrees[1]) ||
                            (term.op == ir::Op::div && degrees[1] == 0);
  return keeps_degree ? std::optional(degrees[0]) : std::nullopt;
}

}  // namespace graft::detail
