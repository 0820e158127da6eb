// The state that forward code updates, such as running statistics. An operator writes the staged tensor, and
// the state takes that value as late as it can: before other code uses it, or at the end of the scope.
//
//   norm(a); norm(b)    =>    mean.staged = f(mean, a); mean = mean.staged
//                             mean.staged = f(mean, b); mean = mean.staged

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/gather/gatherer.h"
#include "framework/tensor/gather/staging.h"

namespace graft::detail {

void Gatherer::emit_in(ScopeId scope, const Steps& steps) {
  const ScopeId outer = std::exchange(scope_, scope);
  emit(steps, {});
  scope_ = outer;
}

void Gatherer::prepare_update(TensorId staged) {
  apply_updates([&](const PendingUpdate& update) { return update.staged == staged; });
  if (visits_[current_visit()].saved_for_undo.insert(staged).second) emit(save_for_undo(state_, staged), {});
  emit(start_staged(state_, staged), {});
}

void Gatherer::note_update(TensorId staged, TensorId writer) {
  const ScopeId scope = visits_[facts_[writer].placed_in].scope;
  pending_[*state_.tensors[staged].stored->stages] = {.staged = staged, .writer = writer, .scope = scope};
}

void Gatherer::note_use_of_state(TensorId id, const Context& context) {
  const auto found = pending_.find(id);
  if (found == pending_.end() || found->second.writer == context.owner) return;
  if (context.is_backprop) return;
  const TensorId staged = found->second.staged;
  apply_updates([&](const PendingUpdate& update) { return update.staged == staged; });
}

void Gatherer::apply_updates(const std::function<bool(const PendingUpdate&)>& is_due) {
  std::vector<PendingUpdate> due;
  std::erase_if(pending_, [&](const auto& entry) {
    if (is_due(entry.second)) due.push_back(entry.second);
    return is_due(entry.second);
  });
  for (const PendingUpdate& update : due) emit_in(update.scope, apply_staged(state_, update.staged));
}

void Gatherer::require_replayable(const Assign& assign, TensorId owner) const {
  const std::vector<TensorId>& stages = state_.tensors[owner].stages;
  for_each_read(assign, [&](const Ref& ref) {
    const auto& stored = state_.tensors[ref.id()].stored;
    if (stored == nullptr || !stored->staged || std::ranges::find(stages, stored->staged) == stages.end())
      return;
    throw Error(text("backprop cannot compute ", state_.describe(owner), " again, as it depends on ",
                     state_.describe(ref.id()), ", which it also updates: compile grad_update(loss)"));
  });
}

}  // namespace graft::detail
