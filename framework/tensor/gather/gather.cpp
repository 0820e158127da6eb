#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/detail/record.h"
#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {

Gathered Gatherer::gather(const Steps& code, const std::vector<Tensor>& keep) {
  Steps steps;
  start_visit(root_scope, false);
  visits_.out(root_scope) = &steps;
  start_random_stream();
  visits_[current_visit()].has_step = true;
  survey(code);
  emit(code, {});
  for (const Tensor& tensor : keep) {
    const TensorId id = state_.id_of(tensor);
    if (!facts_[id].was_computed) need(id, {});
    require_visible(id, root_scope);
    facts_[id].keeps_value = true;
    facts_[id].keeps_grad = true;
  }
  end_scope(steps);
  drop_blank_statements(steps);
  return {std::move(steps), uses(), ledger_.frozen()};
}

std::vector<Use> Gatherer::uses() const {
  std::vector<Use> all;
  for (const auto& [id, facts] : facts_) {
    if (!facts.was_computed) continue;
    const TensorRecord& record = state_.tensors[id];
    const bool is_embedded = facts.consumers == 1 && !facts.keeps_value && !record.owner;
    all.push_back({id, Field::value, facts.keeps_value, is_embedded});
    if (facts.uses_grad)
      all.push_back({id, Field::grad, facts.keeps_grad || record.kind == TensorKind::input, is_embedded});
  }
  return all;
}

void Gatherer::start_visit(ScopeId scope, bool may_be_skipped) {
  visits_.start(scope, scope_, may_be_skipped, versions_.now());
}

Steps Gatherer::in_scope(ScopeId scope, const Steps& body, const Context& context) {
  Steps out;
  Steps* const reopened = std::exchange(visits_.out(scope), &out);
  const ScopeId outer = std::exchange(scope_, scope);
  if (holds_step(body, step_starts_)) start_round();
  emit(body, context);
  end_scope(out);
  scope_ = outer;
  visits_.out(scope) = reopened;
  return out;
}

void Gatherer::end_scope(Steps& out) {
  apply_updates([&](const PendingUpdate& update) { return update.scope == scope_; });
  for (auto& [function, steps] : std::exchange(definitions_[scope_], {}))
    out.insert(out.begin(), DefineStep{function, std::move(steps)});
}

// A block of an outer scope goes to that scope's code, before the loop or call that is being gathered.
void Gatherer::in_block(ScopeId scope, BlockStep block, const std::function<void()>& body) {
  Steps* const outside = std::exchange(visits_.out(scope), &block.body);
  const ScopeId outer = std::exchange(scope_, scope);
  body();
  scope_ = outer;
  visits_.out(scope) = outside;
  if (!block.body.empty()) outside->emplace_back(std::move(block));
}

bool Gatherer::is_computed(TensorId id) {
  const auto found = facts_.find(id);
  if (found == facts_.end() || found->second.valid_in == no_visit) return false;
  return found->second.valid_in == visits_.of(state_.tensors[id].scope);
}

void Gatherer::require_visible(TensorId id, ScopeId from) {
  const ScopeId home = state_.tensors[id].scope;
  while (from != home && from != root_scope) from = state_.scopes[from].parent;
  if (from == home && visits_.out(home) != nullptr) return;
  throw Error(text(state_.describe(id),
                   " was made in the body of a loop, a condition or a function, and is used outside it"));
}

void Gatherer::need(TensorId root, const Context& context) {
  require_visible(root, scope_);
  if (is_computed(root)) return;
  for (const TensorId id : reach(state_, {root}, [&](TensorId each) { return !is_computed(each); })) {
    if (is_computed(id)) continue;
    const TensorRecord& record = state_.tensors[id];
    Facts& facts = facts_[id];
    require_visible(id, scope_);
    state_.solver.close(record.shape);
    const VisitId home = visits_.of(record.scope);
    const bool is_first_time = !std::exchange(facts.was_computed, true);
    if (is_first_time) {
      facts.first_asker = context.asker;
      facts.leads_a_step = visits_[current_visit()].has_step;
    }

    // Its code stands in its own scope, unless a step in an inner one computes it or an operand.
    VisitId visit = std::max(home, visits_.nearest_open(facts.placed_in));
    for (const TensorId operand : std::set(record.operands.begin(), record.operands.end())) {
      require_visible(operand, record.scope);
      visit = std::max(visit, visits_.nearest_open(facts_[operand].placed_in));
      ++facts_[operand].consumers;
    }
    facts.valid_in = home;
    facts.placed_in = visit;
    if (record.callable != nullptr) define(id);
    if (record.forward.empty()) continue;
    // It has a value even in a run that passes over that inner scope.
    const VisitId certain = std::max(home, visits_.nearest_certain(visit));
    if (is_first_time && certain != visit) compute(id, certain, true);
    compute(id, visit, context.is_replay);
  }
}

void Gatherer::compute(TensorId id, VisitId visit, bool is_replay) {
  const TensorRecord& record = state_.tensors[id];
  const size_t draws_before = draws_;
  in_block(visits_[visit].scope, {.name = state_.name_of(id)}, [&] {
    if (!is_replay) {
      for (const TensorId staged : record.stages) prepare_update(staged);
    }
    emit(record.forward, {.owner = id, .is_replay = is_replay});
  });
  versions_.computed(id);
  Facts& facts = facts_[id];
  facts.as_of = visits_.time_in(visit, current_visit(), versions_.now());
  facts.has_effects = draws_ > draws_before || !record.stages.empty();
  facts.is_spent = is_replay;
  facts.backprops_before = backprops_;
}

void Gatherer::define(TensorId id) {
  const TensorRecord& record = state_.tensors[id];
  if (record.is_argument) return;
  if (!record.callable->body)
    throw Error(text("the function ", state_.describe(id), " is used, but has no body"));
  Steps body;
  for (const TensorId parameter : record.callable->parameters) body.emplace_back(ForwardStep{parameter});
  body.insert(body.end(), record.callable->body->begin(), record.callable->body->end());
  survey(body);
  start_visit(record.callable->body_scope, true);
  Steps gathered = in_scope(record.callable->body_scope, body, {});
  versions_.defined(gathered);
  definitions_[record.scope][id] = std::move(gathered);
}

void Gatherer::use(const Ref& ref, bool is_read, const Context& context) {
  const TensorId id = ref.id();
  need(id, context);
  state_.solver.close(ref.rest);
  const TensorRecord& record = state_.tensors[id];
  if (record.callable != nullptr) throw Error(text(state_.describe(id), " is a function, not a tensor"));
  Facts& facts = facts_[id];
  if (ref.field == Field::value) {
    note_use_of_state(id, context);
    if (!context.owner && !context.is_backprop) ++facts.consumers;
    if (is_read && context.owner && context.is_backprop) versions_.read_by_backprop(id, *context.owner);
    return;
  }
  if (!gradients_.needs(id))
    throw Error(text(state_.describe(id), " has no gradient, as the parameters behind it are frozen"));
  if (is_read && record.stored == nullptr && !facts.uses_grad) {
    throw Error(text("the gradient of ", state_.describe(id),
                     " is read, but this routine has not computed it: ",
                     "routines share only the gradients of parameters"));
  }
  facts.uses_grad = true;
}

void Gatherer::emit(const Steps& steps, const Context& context) {
  const auto is_forward = [&](size_t i) { return std::holds_alternative<ForwardStep>(steps[i]); };
  for (size_t i = 0; i < steps.size(); ++i) {
    if (is_forward(i) && (i == 0 || !is_forward(i - 1))) start_step_at(std::span(steps).subspan(i));
    std::visit([&](const auto& kind) { emit(kind, context); }, steps[i]);
  }
}

void Gatherer::emit(const AssignPtr& assign, const Context& context) {
  const Ref& target = assign->target;
  const auto& stored = state_.tensors[target.id()].stored;
  bool has_all_gradients = true;
  const auto look = [&](const Ref& ref) {
    has_all_gradients &= ref.field == Field::value || gradients_.needs(ref.id());
  };
  look(target);
  for_each_read(*assign, look);
  if (context.is_backprop && !has_all_gradients) return;
  if (context.is_replay && !context.is_backprop) {
    if (stored != nullptr) return;
    if (context.owner) require_replayable(*assign, *context.owner);
  }

  if (assign->logic) state_.solver.close_members(*assign->logic);
  Context reading = context;
  if (!context.owner && !context.is_backprop) {
    reading.asker = assign.get();
    std::vector<TensorId> read;
    for_each_read(*assign, [&](const Ref& ref) {
      if (ref.field == Field::value) read.push_back(ref.id());
      if (ref.field == Field::grad) ledger_.read(ref.id());
    });
    if (target.field == Field::grad) ledger_.rewritten(target.id());
    renew_for(reading.asker, read);
  }
  for_each_read(*assign, [&](const Ref& ref) { use(ref, true, reading); });
  use(target, assign->accumulator != ir::Accumulator::set && !assign->reset, context);
  for_each_leaf(*assign->value, [&](const Term& leaf) {
    if (leaf.op != ir::Op::random) return;
    ++draws_;
    if (!context.is_replay) note_draw();
  });
  if (target.field == Field::value && !assign->restores && !context.is_backprop) {
    versions_.written(target.id(), assign->where);
    if (!context.owner) facts_[target.id()].is_assigned = true;
    if (context.owner && stored != nullptr && stored->stages) note_update(target.id(), *context.owner);
  }
  add(assign);
}

void Gatherer::emit(const BlockStep& block, const Context& context) {
  forget_own(block.made);
  in_block(scope_, {.name = block.name, .is_lazy = block.is_lazy}, [&] { emit(block.body, context); });
  last_included_[block.made] = versions_.now();
}

void Gatherer::emit(const LazyStep& lazy, const Context& context) {
  LazyStep::Builder& builder = *lazy.builder;
  if (!builder.built) {
    builder.made.first = state_.tensors.size();
    builder.built = state_.record({.scope = builder.scope}, builder.body);
    builder.made.end = state_.tensors.size();
  }
  const BlockStep block{.body = *builder.built, .is_lazy = true, .made = builder.made};
  survey(block.body);
  if (scope_ != root_scope && holds_step(block.body, step_starts_)) start_round();
  emit(block, context);
}

void Gatherer::emit(const LoopStep& loop, const Context& context) {
  facts_[loop.counter].was_computed = true;
  const Versions::LoopStart start = versions_.begin_loop();
  if (!loop.resumes) start_visit(loop.scope, !loop.count.is_number() || loop.count.number() == 0);
  Steps body = in_scope(loop.scope, loop.body, context);
  if (!loop.resumes) versions_.end_loop(start);
  add(LoopStep{loop.scope, loop.counter, loop.count, loop.reversed, loop.resumes, std::move(body)});
}

void Gatherer::emit(const WhenStep& when, const Context& context) {
  start_visit(when.scope, true);
  add(WhenStep{when.scope, when.condition, in_scope(when.scope, when.body, context)});
}

void Gatherer::emit(const CallStep& call, const Context& context) {
  Context asking = context;
  if (!context.owner) {
    asking.asker = call.callee;
    renew_for(asking.asker, call.arguments);
  }
  for (const TensorId argument : call.arguments) {
    need(argument, asking);
    ++facts_[argument].consumers;
  }
  need(call.callee, context);
  apply_updates([](const PendingUpdate&) { return true; });
  const size_t before = versions_.now();
  versions_.called(call);
  for (const TensorId argument : call.arguments)
    facts_[argument].is_assigned |= versions_.was_written_after(argument, before);
  add(call);
}

void Gatherer::emit(const ExchangeStep& exchange, const Context& context) {
  use(exchange.source, true, context);
  need(exchange.buffer, context);
  add(exchange);
}

void Gatherer::emit(const ForwardStep& forward, const Context& context) {
  Context asking = context;
  // A request for a loss has started its step. After the last step, one only keeps that step's value
  // readable.
  const bool only_keeps = step_starts_.empty() && facts_[forward.tensor].is_in_a_step;
  if (!context.owner && !context.is_backprop && !only_keeps && !awaiting_backprop_.contains(forward.tensor)) {
    asking.asker = forward.tensor;
    renew_for(asking.asker, {forward.tensor});
  }
  need(forward.tensor, asking);
  facts_[forward.tensor].keeps_value = !state_.scopes[state_.tensors[forward.tensor].scope].function;
}

void Gatherer::emit(const ZeroGradsStep& zero, const Context& /*context*/) {
  ledger_.watch_frozen(zero.loss);
  for (const TensorId id : gradients_.behind({zero.loss})) {
    const TensorKind kind = state_.tensors[id].kind;
    if (kind == TensorKind::parameter) ledger_.zeroed(id, zero.loss);
    // In a loop, an input's gradient may be that of the round before.
    if (kind == TensorKind::input && scope_ != root_scope && awaiting_backprop_.contains(zero.loss))
      start_input_grad(id);
    if (kind == TensorKind::parameter || (kind == TensorKind::input && facts_[id].uses_grad))
      emit(fill_statement(state_, id, Field::grad, 0), {.is_backprop = true});
  }
}

void Gatherer::start_input_grad(TensorId input) {
  if (facts_[input].uses_grad) return;
  in_block(root_scope, {.name = "zero " + state_.name_of(input) + ".grad"},
           [&] { emit(fill_statement(state_, input, Field::grad, 0), {.is_backprop = true}); });
}

void Gatherer::emit(const BackpropStep& backprop, const Context& /*context*/) {
  const Context seeding{.is_backprop = true, .is_replay = true};
  const bool is_of_a_loss = !backprop.within;
  if (is_of_a_loss) start_backprop(backprop.roots.front());
  for (const TensorId root : backprop.roots) need(root, seeding);
  const std::vector<TensorId> reached = gradients_.behind(backprop.roots, backprop.within);
  for (const TensorId id : reached) {
    const TensorKind kind = state_.tensors[id].kind;
    if (is_of_a_loss) versions_.require_same_operands(id);
    if (kind == TensorKind::parameter && is_of_a_loss) ledger_.added(id, backprop.roots.front());
    if (kind == TensorKind::computed) emit(fill_statement(state_, id, Field::grad, 0), seeding);
    if (kind == TensorKind::input) start_input_grad(id);
  }
  emit(backprop.body, seeding);
  for (auto id = reached.rbegin(); id != reached.rend(); ++id) {
    in_block(scope_, {.name = "backprop of " + state_.name_of(*id)}, [&] {
      emit(state_.tensors[*id].backprop, {.owner = *id, .is_backprop = true, .is_replay = true});
    });
  }
}

void Gatherer::emit(const ExpectationStep& expectation, const Context& /*context*/) {
  ledger_.expected(expectation);
}

void Gatherer::emit(const DefineStep& /*definition*/, const Context& /*context*/) {
  throw InternalError("code is gathered twice");
}

Gathered gather(GraphState& state, const Steps& code, const std::vector<Tensor>& keep) {
  return Gatherer(state).gather(code, keep);
}

}  // namespace graft::detail
