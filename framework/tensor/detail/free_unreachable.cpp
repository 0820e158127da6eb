#include "framework/tensor/detail/free_unreachable.h"

#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "framework/tensor/detail/mentions.h"

namespace graft::detail {
namespace {

// About what one tensor, shape or scope takes, with the code that it holds.
constexpr int64_t bytes_per_record = 1024;
// A graph that has grown by fewer bytes is not worth searching.
constexpr int64_t least_growth = 1 << 20;

int64_t estimated_bytes(const GraphState& state) {
  const size_t records = state.tensors.count() + state.solver.count() + state.scopes.count() +
                         state.codes.size() + state.routines.size();
  return static_cast<int64_t>(records) * bytes_per_record + state.constant_bytes;
}

// A tensor's code holds handles too, even to the tensor itself. So the program holds one if there are more
// than the records account for. A term that the program shares with the records, as an `Expr`, is never
// entered, and its handles count as the program's.
std::vector<TensorId> held_by_program(const GraphState& state) {
  std::unordered_map<const void*, long> owners_met;
  const auto is_last_owner = [&](const void* part, long owners) {
    return owners == 1 || ++owners_met[part] == owners;
  };
  Mentions inside(is_last_owner);
  std::vector<TensorId> ids = state.tensors.ids();
  for (const TensorId id : ids) inside.add(state.tensors[id]);

  std::unordered_map<TensorId, long> handles_inside;
  for (const TensorId id : inside.handles) ++handles_inside[id];
  std::erase_if(ids, [&](TensorId id) {
    const long handles = state.tensors[id].anchor.use_count() - 1;  // One owner is the record.
    return handles == handles_inside[id];
  });
  return ids;
}

template <class Held>
void add_living(std::vector<std::weak_ptr<const Held>>& list, Mentions& mentions) {
  std::erase_if(list, [](const std::weak_ptr<const Held>& each) { return each.expired(); });
  for (const std::weak_ptr<const Held>& each : list) {
    if (const std::shared_ptr<const Held> held = each.lock()) mentions.add(*held);
  }
}

Mentions starting_points(GraphState& state) {
  Mentions start;
  start.tensors = held_by_program(state);
  for (const auto& [name, id] : state.names) start.tensors.push_back(id);
  start.scopes.push_back(root_scope);
  add_living(state.codes, start);
  add_living(state.routines, start);
  return start;
}

struct Reached {
  std::unordered_set<TensorId> tensors;
  std::unordered_set<shape::ShapeId> shapes;
  std::unordered_set<shape::ConstraintId> constraints;
  std::unordered_set<ScopeId> scopes;
};

// It works off lists and does not recurse, so a chain may be of any length.
Reached reach_all(const GraphState& state, Mentions pending) {
  Reached reached;
  bool has_grown = true;
  const auto work_off = [&](std::vector<size_t>& ids, std::unordered_set<size_t>& seen, const auto& visit) {
    for (const size_t id : std::exchange(ids, {})) {
      if (!seen.insert(id).second) continue;
      has_grown = true;
      visit(id);
    }
  };
  const auto visit_tensor = [&](TensorId id) { pending.add(state.tensors[id]); };
  while (std::exchange(has_grown, false)) {
    work_off(pending.handles, reached.tensors, visit_tensor);
    work_off(pending.tensors, reached.tensors, visit_tensor);
    work_off(pending.scopes, reached.scopes, [&](ScopeId id) { pending.add(state.scopes[id]); });
    work_off(pending.shapes, reached.shapes, [&](shape::ShapeId id) {
      pending.tensors.push_back(state.solver.key(id));  // Messages name a shape by its tensor.
      for (const shape::ConstraintId each : state.solver.constraints_behind(id))
        pending.constraints.push_back(each);
    });
    work_off(pending.constraints, reached.constraints, [&](shape::ConstraintId id) {
      for (const shape::ShapeId member : state.solver.members(id)) pending.shapes.push_back(member);
    });
  }
  return reached;
}

}  // namespace

void free_unreachable(GraphState& state) {
  const bool has_doubled = estimated_bytes(state) > 2 * state.bytes_after_freeing + least_growth;
  if (!has_doubled && !state.options.checked) return;

  const std::scoped_lock lock(state.solving);
  const Reached reached = reach_all(state, starting_points(state));
  state.tensors.keep_only(reached.tensors);
  state.roots.keep_only(reached.tensors);
  state.scopes.keep_only(reached.scopes);
  state.solver.keep_only(reached.shapes, reached.constraints);

  state.constant_bytes = 0;
  for (const TensorId id : reached.tensors) {
    if (const auto& stored = state.tensors[id].stored) state.constant_bytes += stored->constant_memory.size();
  }
  state.bytes_after_freeing = estimated_bytes(state);
}

}  // namespace graft::detail
