#include "framework/tensor/detail/reach.h"

#include <algorithm>
#include <unordered_set>

namespace graft::detail {

std::vector<TensorId> reach(const GraphState& state, const std::vector<TensorId>& roots,
                            const std::function<bool(TensorId)>& enter) {
  std::vector<TensorId> found;
  std::unordered_set<TensorId> seen;
  const auto visit = [&](TensorId id) {
    if ((!enter || enter(id)) && seen.insert(id).second) found.push_back(id);
  };
  std::ranges::for_each(roots, visit);
  // The list grows while it is walked.
  for (size_t next = 0; next < found.size(); ++next)
    std::ranges::for_each(state.tensors[found[next]].operands, visit);
  std::ranges::sort(found);
  return found;
}

// A tensor needs a gradient if it requires one, or if an operand needs one. `reach` lists operands first, so
// their answers are known by then and the calls do not nest deeply.
bool GradientNeeds::needs(TensorId id) {
  if (!state_.tensors[id].has_grad) return false;
  if (const auto owner = state_.tensors[id].owner) return needs(*owner);
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  const auto is_open = [&](TensorId each) { return state_.tensors[each].has_grad && !known_.contains(each); };
  for (const TensorId each : reach(state_, {id}, is_open)) {
    const TensorRecord& record = state_.tensors[each];
    const bool is_frozen = record.stored != nullptr && record.stored->is_frozen;
    const auto passes_one_on = [&](TensorId operand) {
      return state_.tensors[operand].owner != each && needs(operand);
    };
    const bool is_needed =
        !is_frozen && (record.requires_grad || std::ranges::any_of(record.operands, passes_one_on));
    known_[each] = is_needed;
  }
  return known_.at(id);
}

std::vector<TensorId> GradientNeeds::behind(const std::vector<TensorId>& roots,
                                            std::optional<ScopeId> within) {
  return reach(state_, roots,
               [&](TensorId id) { return (!within || state_.tensors[id].scope == within) && needs(id); });
}

}  // namespace graft::detail
