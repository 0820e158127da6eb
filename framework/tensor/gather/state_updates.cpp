// The state that forward code updates, such as running statistics. An operator writes the staged tensor, and
// the state takes that value as late as it can: before other code uses it, or at the end of the scope.
//
//   norm(a); norm(b)    =>    mean.staged = f(mean, a); mean = mean.staged
//                             mean.staged = f(mean, b); mean = mean.staged

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/gather/freezing.h"
#include "framework/tensor/gather/gatherer.h"
#include "framework/tensor/gather/staging.h"

namespace graft::detail {

// Comes before the code of an operator that writes the staged tensor.
void Gatherer::prepare_update(TensorId staged) {
  apply_update_of(staged);
  const bool is_first_in_step = visits_[current_visit()].saved_for_undo.insert(staged).second;
  if (is_first_in_step) emit(save_for_undo(state_, staged), {});
  emit(start_staged(state_, staged), {});
}

void Gatherer::note_update(TensorId staged, TensorId writer) {
  const TensorId updated = *state_.tensors[staged].stored->stages;
  const ScopeId scope = visits_[facts_[writer].placed_in].scope;
  pending_[updated] = {.staged = staged, .writer = writer, .scope = scope};
}

// The operator that updates the state still sees the old value, and so does all backprop.
void Gatherer::note_use_of_state(TensorId id, const Context& context) {
  const auto found = pending_.find(id);
  if (found == pending_.end()) return;
  if (found->second.writer == context.owner || context.is_backprop) return;
  apply_update_of(found->second.staged);
}

void Gatherer::apply_updates(const std::function<bool(const PendingUpdate&)>& is_due) {
  // They leave the list first, since their own statements use the state.
  std::vector<PendingUpdate> due;
  for (const auto& [updated, update] : pending_) {
    if (is_due(update)) due.push_back(update);
  }
  std::erase_if(pending_, [&](const auto& entry) { return is_due(entry.second); });
  for (const PendingUpdate& update : due) {
    const ScopeId outer = std::exchange(scope_, update.scope);
    emit(apply_staged(state_, update.staged), {});
    scope_ = outer;
  }
}

void Gatherer::apply_update_of(TensorId staged) {
  apply_updates([&](const PendingUpdate& update) { return update.staged == staged; });
}

void Gatherer::apply_all_updates() {
  apply_updates([](const PendingUpdate& /*update*/) { return true; });
}

// A replay cannot read state that the operator itself has updated since.
void Gatherer::require_replayable(const Assign& assign, TensorId owner) const {
  const std::vector<TensorId> stages = stages_in_use(state_, state_.tensors[owner]);
  for_each_read(assign, [&](const Ref& ref) {
    const auto& stored = state_.tensors[ref.id()].stored;
    if (stored == nullptr || !stored->staged) return;
    if (std::ranges::find(stages, *stored->staged) == stages.end()) return;
    throw Error(text("backprop cannot compute ", state_.describe(owner), " again, as it depends on ",
                     state_.describe(ref.id()), ", which it also updates: compile grad_update(loss)"));
  });
}

}  // namespace graft::detail
