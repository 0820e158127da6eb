// Gathers blocks, loops, conditions and calls. A tensor's code goes to the scope in which the tensor was
// made, wherever it is first used:
//
//   a = f(x);  loop { b = g(a) }          the tensors
//
//   loop { total += b }         =>        a = f(x); loop { b = g(a); total += b }
//
// A function's definition goes to the start of its scope, and lazy code is written now.

#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/gather/freezing.h"
#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {

void Gatherer::emit(const BlockStep& block, const Context& context) {
  if (!applies(state_, block)) return;
  if (block.only_for) return emit(block.body, context);  // It is simply a part of its operator's code.
  forget_own(block.made);
  in_block(scope_, {.name = block.name, .is_lazy = block.is_lazy}, [&] { emit(block.body, context); });
  last_included_[block.made] = timeline_.now();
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
  const Timeline::LoopStart start = timeline_.begin_loop();
  // A scan's backward loop goes on with the visit of its forward loop.
  if (!loop.resumes) {
    const bool surely_runs = loop.count.is_number() && loop.count.number() != 0;
    start_visit(loop.scope, surely_runs ? Entered::always : Entered::perhaps);
  }
  Steps body = in_scope(loop.scope, loop.body, context);
  if (!loop.resumes) timeline_.end_loop(start);
  add(LoopStep{.scope = loop.scope,
               .counter = loop.counter,
               .count = loop.count,
               .reversed = loop.reversed,
               .resumes = loop.resumes,
               .body = std::move(body)});
}

void Gatherer::emit(const WhenStep& when, const Context& context) {
  start_visit(when.scope, Entered::perhaps);
  Steps body = in_scope(when.scope, when.body, context);
  add(WhenStep{.scope = when.scope, .condition = when.condition, .body = std::move(body)});
}

void Gatherer::emit(const CallStep& call, const Context& context) {
  roots_.add_call(call);
  Context asking = context;
  if (!context.owner) {
    asking.asker = call.callee;
    renew_for(asking.asker, call.arguments);
  }
  for (const TensorId argument : call.arguments) need(argument, asking);
  need(call.callee, context);
  apply_all_updates();  // The function may use any state.

  const Time before = timeline_.now();
  timeline_.called(call);
  for (const TensorId argument : call.arguments) {
    if (timeline_.was_written_after(argument, before)) facts_[argument].is_assigned = true;
  }
  add(call);
}

void Gatherer::emit(const DefineStep& /*definition*/, const Context& /*context*/) {
  throw InternalError("code is gathered twice");
}

// Gathers a function's body, when the function is first needed.
void Gatherer::define(TensorId id) {
  const TensorRecord& record = state_.tensors[id];
  if (record.is_argument) return;
  const Callable& callable = *record.callable;
  if (!callable.body) throw Error(text("the function ", state_.describe(id), " is used, but has no body"));
  // Each parameter gets a node, even if the body does not use it.
  Steps body;
  for (const TensorId parameter : callable.parameters) body.emplace_back(ForwardStep{parameter});
  body.insert(body.end(), callable.body->begin(), callable.body->end());

  survey(body);
  start_visit(callable.body_scope, Entered::perhaps);
  Steps gathered = in_scope(callable.body_scope, body, {});
  timeline_.defined(gathered);
  definitions_[record.scope][id] = std::move(gathered);
}

// A tensor is visible in its own scope and in those inside it, while gathering is in there.
void Gatherer::require_visible(TensorId id, ScopeId from) {
  const ScopeId home = state_.tensors[id].scope;
  while (from != home && from != root_scope) from = state_.scopes[from].parent;
  if (from == home && visits_.out(home) != nullptr) return;
  throw Error(text(state_.describe(id),
                   " was made in the body of a loop, a condition or a function, and is used outside it"));
}

void Gatherer::start_visit(ScopeId scope, Entered entered) {
  visits_.start(scope, scope_, entered, timeline_.now());
}

// Gives the gathered body of a loop, a condition or a function.
Steps Gatherer::in_scope(ScopeId scope, const Steps& body, const Context& context) {
  Steps out;
  Steps* const earlier_out = std::exchange(visits_.out(scope), &out);
  const ScopeId outer = std::exchange(scope_, scope);
  if (holds_step(body, step_starts_)) start_round();
  emit(body, context);
  end_scope(out);
  scope_ = outer;
  visits_.out(scope) = earlier_out;
  return out;
}

void Gatherer::end_scope(Steps& out) {
  apply_updates([&](const PendingUpdate& update) { return update.scope == scope_; });
  for (auto& [function, body] : std::exchange(definitions_[scope_], {}))
    out.insert(out.begin(), DefineStep{.function = function, .body = std::move(body)});
}

// Collects what `body` adds in a block, at the end of the scope's code so far. For an outer scope, that is
// before the loop or call that is being gathered.
void Gatherer::in_block(ScopeId scope, BlockStep block, const std::function<void()>& body) {
  Steps* const outside = std::exchange(visits_.out(scope), &block.body);
  const ScopeId outer = std::exchange(scope_, scope);
  body();
  scope_ = outer;
  visits_.out(scope) = outside;
  if (!block.body.empty()) outside->emplace_back(std::move(block));
}

}  // namespace graft::detail
