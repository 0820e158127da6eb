#include "optim/detail/batch_dependence.h"

#include <algorithm>
#include <vector>

#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

using Combines = OpTraits::Combines;
using Kind = Dependence::Kind;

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

// Whether the operator only calculates with a counter, as a weight that grows with the epoch does, and so
// picks no samples with it.
bool takes_counter_as_number(GraphState& state, TensorId result, TensorId operand) {
  const TensorRecord& counter = state.tensors[operand];
  if (counter.kind != TensorKind::state || holds_floats(counter.type)) return false;
  return state.shape_of(operand).rank() == 0 && holds_floats(state.tensors[result].type) &&
         formula_of(state, result) != nullptr;
}

// Whether the operand is a sum that the result is only listed after. So is `grad(sum(f(x)), x)`, whose value
// for a sample does not depend on the sum.
bool is_unread_sum(const GraphState& state, TensorId result, TensorId operand) {
  if (state.tensors[operand].traits.combines != Combines::by_sum) return false;
  const std::vector<const Assign*> statements = statements_of(state.tensors[result]);
  if (statements.size() != 1) return false;
  bool is_read = false;
  for_each_read(*statements[0], [&](const Ref& ref) {
    is_read |= ref.id() == operand || state.tensors[ref.id()].owner == operand;
  });
  return !is_read;
}

// Means over n and over 784 * n weight the parts alike. Sizes are proportional if their ratio at any one
// value of the symbols holds for all.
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

bool has_lookup(const IndexTerms& index) {
  return std::ranges::any_of(index.terms, [](const auto& term) { return term.lookup != nullptr; });
}

bool are_same(const IndexTerms& a, const IndexTerms& b) {
  const auto is_same = [](const auto& x, const auto& y) {
    return x.scale == y.scale && x.iterator == y.iterator;
  };
  return a.offset == b.offset && std::ranges::is_permutation(a.terms, b.terms, is_same);
}

bool has_index(const Ref& ref, const IndexTerms& wanted) {
  return std::ranges::any_of(ref.indices, [&](const IndexTerms& index) { return are_same(index, wanted); });
}

// As `segment_max` does.
bool writes_where_data_say(const TensorRecord& record) {
  return std::ranges::any_of(statements_of(record), [](const Assign* assign) {
    return std::ranges::any_of(assign->target.indices, has_lookup);
  });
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
    // The first symbolic axis counts the samples. Until there is one, a fixed batch axis does.
    const bool may_count_samples = !first.is_number() || !shape.batch.empty();
    if (batch_symbols_.empty() && may_count_samples) samples_ = first;
    for (const std::string& symbol : first.symbols()) batch_symbols_.insert(symbol);
  }
}

bool BatchDependence::grows_with_batch(const Size& size) const {
  return std::ranges::any_of(size.symbols(),
                             [&](const std::string& symbol) { return batch_symbols_.contains(symbol); });
}

size_t BatchDependence::batch_axes(const Shape& shape) const {
  if (samples_.is_number()) {
    const bool starts_with_samples = !shape.batch.empty() && shape.batch[0].size == samples_;
    return starts_with_samples ? 1 : 0;
  }
  return std::ranges::count_if(shape.sizes(), [&](const Size& size) { return grows_with_batch(size); });
}

// As a softmax over the samples does. Such an operator has temporaries without the axis that it works along.
bool BatchDependence::works_along_batch(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  if (record.traits.combines != Combines::in_place) return false;
  return std::ranges::any_of(statements_of(record), [&](const Assign* assign) {
    return batch_axes(state_->shape_of(assign->target.id())) == 0;
  });
}

// Null if the ref has no explicit index for the samples.
const IndexTerms* BatchDependence::sample_index(const Ref& ref) const {
  if (batch_axes(state_->shape_of(ref.id())) == 0) return nullptr;
  for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
    if (ref.indexed[axis] == samples_ && (axis == 0 || !samples_.is_number())) return &ref.indices[axis];
  }
  return nullptr;
}

// As `roll` and `flip` along the batch do. Indices that are data belong to the part that brings them.
bool BatchDependence::moves_samples(TensorId id) const {
  bool moves = false;
  for (const Assign* assign : statements_of(state_->tensors[id])) {
    const IndexTerms* written = sample_index(assign->target);
    if (written == nullptr || has_lookup(*written)) continue;
    for_each_read(*assign, [&](const Ref& ref) {
      const IndexTerms* read = sample_index(ref);
      if (read == nullptr || has_lookup(*read) || are_same(*read, *written)) return;
      // Another axis may have the batch's fixed size, and take its place, as time does before a scan.
      const bool swaps_axes = has_index(assign->target, *read) || has_index(ref, *written);
      moves |= !(samples_.is_number() && swaps_axes);
    });
  }
  return moves;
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

bool BatchDependence::reads_pooled(TensorId id) const {
  return operand_that_is(id, Kind::pooled) || operand_that_is(id, Kind::formula);
}

// Its operands are classified already.
Dependence BatchDependence::classify(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  if (const auto mixed = operand_that_is(id, Kind::mixed)) return of(*mixed);
  const Shape shape = state_->shape_of(id);
  if (batch_axes(shape) > 0) return of_samples(id);
  if (record.kind != TensorKind::computed) return of_stored(id);

  const auto samples = operand_that_is(id, Kind::per_sample);
  const auto unknown = operand_that_is(id, Kind::unknown);
  if (!samples && !unknown) {
    if (reads_batch_size(id)) return of_batch_size(id);
    if (reads_pooled(id)) return of_arithmetic(id);
    return {.kind = shape.elements().is_number() ? Kind::none : Kind::unknown, .cause = id};
  }
  if (reads_pooled(id)) return {.kind = Kind::mixed, .cause = id};
  // A mean that counts for itself, as cross entropy counts the labels that it does not ignore.
  const std::optional<TensorId> divisor = scalar_temporary(*state_, id, "divisor");
  if (divisor && shape.elements() == 1) return {.kind = Kind::pooled, .divisor = divisor};
  return samples ? of_reduction(id, *samples) : of(*unknown);
}

// For a tensor with the batch's axis.
Dependence BatchDependence::of_samples(TensorId id) const {
  const bool pairs_samples = batch_axes(state_->shape_of(id)) > 1;
  // As x / n is. Batch norm reads the size too, but takes each part for a batch, and has more statements.
  const bool is_scaled_by_batch = statements_of(state_->tensors[id]).size() == 1 && reads_batch_size(id);
  const bool uses_pooled = std::ranges::any_of(state_->tensors[id].operands, [&](TensorId operand) {
    const Kind kind = of(operand).kind;
    return kind == Kind::formula || (kind == Kind::pooled && !is_unread_sum(*state_, id, operand));
  });
  const bool is_mixed =
      pairs_samples || is_scaled_by_batch || uses_pooled || works_along_batch(id) || moves_samples(id);
  return {.kind = is_mixed ? Kind::mixed : Kind::per_sample, .cause = id};
}

// For an input or a stored tensor without the batch's axis. Integer state may pick batches, or key random
// numbers.
Dependence BatchDependence::of_stored(TensorId id) const {
  const TensorRecord& record = state_->tensors[id];
  const bool is_counter = record.kind == TensorKind::state && holds_integers(record.type);
  const bool varies = record.kind == TensorKind::input || is_counter || !state_->shape_of(id).batch.empty();
  return {.kind = varies ? Kind::unknown : Kind::none, .cause = id};
}

// For a tensor that has lost the batch axis of its operand `samples`.
Dependence BatchDependence::of_reduction(TensorId id, TensorId samples) const {
  const TensorRecord& record = state_->tensors[id];
  const Size elements = state_->shape_of(id).elements();
  // An axis of a fixed size may have only moved to another row.
  const bool is_reduced = samples_.is_number() ? elements == 1 : elements.is_number();
  Dependence unknown{.kind = Kind::unknown, .cause = id};
  const Combines combines = record.traits.combines;
  const bool joins_fixed_batch = samples_.is_number() && !writes_where_data_say(record);
  if (combines == Combines::nonlinearly && (is_reduced || joins_fixed_batch))
    return {.kind = Kind::mixed, .cause = id};
  if (!is_reduced) return unknown;
  if (combines == Combines::by_mean)
    return {.kind = Kind::pooled, .size = state_->shape_of(samples).elements()};
  if (combines == Combines::by_sum) return {.kind = Kind::pooled};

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

  if (value.op != ir::Op::div) return mixed;
  const Term& dividend = *value.args[0];
  const Term& divisor = *value.args[1];
  if (dividend.op != ir::Op::load || !divisor.size) return mixed;
  const auto found = found_.find(dividend.ref->id());
  if (found == found_.end()) return mixed;
  const Dependence& sum = found->second;
  const bool is_plain_sum = sum.kind == Kind::pooled && !sum.size && !sum.divisor;
  if (!is_plain_sum) return mixed;
  return {.kind = Kind::pooled, .size = divisor.size};
}

// For a tensor that is computed from pooled ones.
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

// The term's degree in what depends on the batch: for two sums a and b, that of 2 * a - b is 1, and that of
// a * b is 2. a + 1 and exp(a) have none. The operator's own temporaries count as depending on the batch.
std::optional<int> BatchDependence::degree(const Term& term) const {
  if (term.op == ir::Op::load) {
    const auto operand = found_.find(term.ref->id());
    const bool is_constant = operand != found_.end() && operand->second.kind == Kind::none;
    return is_constant ? 0 : 1;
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
  if (is_sum && degrees[0] == degrees[1]) return degrees[0];
  if (term.op == ir::Op::div && degrees[1] == 0) return degrees[0];
  if (term.op == ir::Op::identity || term.op == ir::Op::neg) return degrees[0];
  return std::nullopt;
}

}  // namespace graft::detail
