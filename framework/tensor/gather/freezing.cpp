#include "framework/tensor/gather/freezing.h"

#include <algorithm>
#include <utility>

namespace graft::detail {

void by_freezing(const std::vector<Tensor>& parameters, const std::function<void()>& if_frozen,
                 const std::function<void()>& otherwise) {
  const auto state = Internals::state(parameters.front());
  std::vector<TensorId> ids;
  for (const Tensor& parameter : parameters) ids.push_back(state->id_of(parameter));

  const auto add_version = [&](const std::function<void()>& code, bool is_for_frozen) {
    Steps body = state->record({.scope = state->current_scope(), .op = state->current_op()}, code);
    const FreezingCase only_for{.parameters = ids, .all_are_frozen = is_for_frozen};
    state->recording().steps.emplace_back(BlockStep{.body = std::move(body), .only_for = only_for});
  };
  add_version(if_frozen, /*is_for_frozen=*/true);
  add_version(otherwise, /*is_for_frozen=*/false);
}

bool applies(const GraphState& state, const BlockStep& block) {
  if (!block.only_for) return true;
  const auto is_frozen = [&](TensorId id) { return state.tensors[id].stored->is_frozen; };
  return std::ranges::all_of(block.only_for->parameters, is_frozen) == block.only_for->all_are_frozen;
}

std::vector<TensorId> stages_in_use(const GraphState& state, const TensorRecord& record) {
  std::vector<TensorId> stages = record.stages;
  if (stages.empty()) return stages;
  for_each_of<BlockStep>(record.forward, [&](const BlockStep& block) {
    if (applies(state, block)) return;
    // `stages` has an entry for each statement that writes one.
    for_each_assign(block.body, [&](const Assign& assign) {
      const auto entry = std::ranges::find(stages, assign.target.id());
      if (entry != stages.end()) stages.erase(entry);
    });
  });
  return stages;
}

}  // namespace graft::detail
