// Gathering turns what a program asks for into a routine's full code. A tensor stores only its own
// statements, so this puts those of each tensor before its first use, once, in order of creation:
//
//   h = f(x);  a = g(h);  b = k(h)          the tensors
//
//   forward(b); total += a        =>        h = f(x); b = k(h); a = g(h); total += a
//
// On the way it tells the routine's `Roots` of each consumer: here h is shared, and a is embedded in the
// statement. gatherer.h lists the files that deal with the other kinds of steps.

#include <algorithm>
#include <set>
#include <utility>

#include "framework/tensor/detail/stored_memory.h"
#include "framework/tensor/gather/freezing.h"
#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {
namespace {

// Calls and exchanges take a tensor's memory whole, as f32, so what they are given counts too.
std::vector<TensorId> parameters_written_by(const GraphState& state, const Steps& steps) {
  std::set<TensorId> written;
  const auto add = [&](TensorId id, Field field) {
    if (field == Field::value && state.tensors[id].kind == TensorKind::parameter) written.insert(id);
  };
  for_each_assign(steps, [&](const Assign& assign) { add(assign.target.id(), assign.target.field); });
  for_each_of<ExchangeStep>(steps,
                            [&](const ExchangeStep& step) { add(step.source.id(), step.source.field); });
  for_each_of<CallStep>(steps, [&](const CallStep& call) {
    for (const TensorId argument : call.arguments) add(argument, Field::value);
  });
  return {written.begin(), written.end()};
}

}  // namespace

Gathered gather(GraphState& state, const Steps& code, const std::vector<Tensor>& keep) {
  Gathered gathered = Gatherer(state).gather(code, keep);
  gathered.written = parameters_written_by(state, gathered.steps);
  for (const TensorId id : gathered.written) widen(state, id);
  for (const Use& use : gathered.uses) {
    if (use.field == Field::grad && state.tensors[use.tensor].stored != nullptr)
      prepare_to_train(state, use.tensor);
  }
  return gathered;
}

Gathered Gatherer::gather(const Steps& code, const std::vector<Tensor>& keep) {
  Steps steps;
  start_visit(root_scope, Entered::always);
  visits_.out(root_scope) = &steps;
  // A run's first step starts with the run.
  start_random_stream();
  visits_[current_visit()].has_step = true;

  survey(code);
  emit(code, {});
  for (const Tensor& tensor : keep) {
    const TensorId id = state_.id_of(tensor);
    if (!facts_[id].was_computed) need(id, {});
    require_visible(id, root_scope);
    keep_value(id);
    facts_[id].keeps_grad = true;
  }
  end_scope(steps);
  drop_blank_statements(steps);
  return {.steps = std::move(steps), .uses = uses(), .frozen = ledger_.frozen()};
}

void Gatherer::keep_value(TensorId id) {
  facts_[id].keeps_value = true;
  roots_.keep(id);
}

std::vector<Use> Gatherer::uses() const {
  std::vector<Use> all;
  for (const auto& [id, facts] : facts_) {
    if (!facts.was_computed) continue;
    const ir::Standing standing = roots_.standing(id);
    all.push_back({.tensor = id, .field = Field::value, .is_kept = facts.keeps_value, .standing = standing});
    if (!facts.uses_grad) continue;
    const bool keeps_grad = facts.keeps_grad || state_.tensors[id].kind == TensorKind::input;
    all.push_back({.tensor = id, .field = Field::grad, .is_kept = keeps_grad, .standing = standing});
  }
  return all;
}

void Gatherer::emit(const Steps& steps, const Context& context) {
  bool follows_request = false;
  for (size_t i = 0; i < steps.size(); ++i) {
    // Requests for forward code that stand together start one training step at most.
    const bool is_request = std::holds_alternative<ForwardStep>(steps[i]);
    if (is_request && !follows_request) start_step_at(std::span(steps).subspan(i));
    follows_request = is_request;
    std::visit([&](const auto& kind) { emit(kind, context); }, steps[i]);
  }
}

void Gatherer::emit(const ForwardStep& forward, const Context& context) {
  const TensorId id = forward.tensor;
  const bool has_started_a_step = awaiting_backprop_.contains(id);
  // After the last step, a request only keeps that step's value readable.
  const bool only_keeps = step_starts_.empty() && facts_[id].is_in_a_step;
  Context asking = context;
  if (context.is_programs() && !has_started_a_step && !only_keeps) {
    asking.asker = id;
    renew_for(asking.asker, {id});
  }
  need(id, asking);
  // A function's tensors end with its call.
  const bool is_in_function = state_.scopes[state_.tensors[id].scope].function.has_value();
  if (!is_in_function) keep_value(id);
}

bool Gatherer::is_computed(TensorId id) {
  const auto found = facts_.find(id);
  if (found == facts_.end() || found->second.valid_in == no_visit) return false;
  return found->second.valid_in == visits_.of(state_.tensors[id].scope);
}

// Adds the code of the tensor, and of all behind it, that has no value yet.
void Gatherer::need(TensorId wanted, const Context& context) {
  require_visible(wanted, scope_);
  if (is_computed(wanted)) return;
  const auto is_missing = [&](TensorId id) { return !is_computed(id); };
  for (const TensorId id : reach(state_, {wanted}, is_missing)) {
    // The code of an earlier one may have needed it.
    if (is_missing(id)) place(id, context);
  }
}

// Adds the code of one tensor, whose operands have their values.
void Gatherer::place(TensorId id, const Context& context) {
  const TensorRecord& record = state_.tensors[id];
  require_visible(id, scope_);
  state_.solver.close(record.shape);
  roots_.add_operator(record.operands, record.has_grad);
  if (record.owner) roots_.make_internal(id);

  Facts& facts = facts_[id];
  const bool is_first_time = !facts.was_computed;
  facts.was_computed = true;
  if (is_first_time) {
    facts.first_asker = context.asker;
    facts.leads_a_step = visits_[current_visit()].has_step;
  }

  // Its code stands in its own scope, unless a step in an inner one computes it or an operand.
  const VisitId home = visits_.of(record.scope);
  VisitId visit = std::max(home, visits_.nearest_open(facts.placed_in));
  for (const TensorId operand : record.operands) {
    require_visible(operand, record.scope);
    visit = std::max(visit, visits_.nearest_open(facts_[operand].placed_in));
  }
  facts.valid_in = home;
  facts.placed_in = visit;

  if (record.callable != nullptr) define(id);
  if (record.forward.empty()) return;
  // It must have a value even in a run that passes over that inner scope.
  const VisitId certain = std::max(home, visits_.nearest_certain(visit));
  if (is_first_time && certain != visit) compute(id, certain, Run::replay);
  compute(id, visit, context.run);
}

void Gatherer::compute(TensorId id, VisitId visit, Run run) {
  const TensorRecord& record = state_.tensors[id];
  const std::vector<TensorId> stages = stages_in_use(state_, record);
  const size_t draws_before = draws_;
  in_block(visits_[visit].scope, {.name = state_.name_of(id)}, [&] {
    if (run == Run::fresh) {
      for (const TensorId staged : stages) prepare_update(staged);
    }
    emit(record.forward, {.owner = id, .run = run});
  });
  if (record.scan != nullptr && record.differentiates) {
    // Its body is a copy of that scan's, and must have seen the same values.
    const TensorId original = *record.differentiates;
    for (const TensorId operand : state_.tensors[original].operands)
      timeline_.read_by_backprop(operand, original);
  }
  timeline_.computed(id);
  Facts& facts = facts_[id];
  facts.as_of = visits_.time_in(visit, current_visit(), timeline_.now());
  facts.has_effects = draws_ > draws_before || !stages.empty();
  facts.is_spent = run == Run::replay;
  facts.backprops_before = backprops_;
}

}  // namespace graft::detail
