#include "framework/tensor/gather/staging.h"

#include <set>

#include "framework/tensor/detail/reach.h"
#include "framework/tensor/gather/freezing.h"

namespace graft {
namespace {

using detail::GraphState;
using detail::Internals;
using detail::TensorId;

// How far the state's step has come.
constexpr double committed = 0;
constexpr double forward_has_run = 1;
constexpr double backprop_has_run = 2;

Tensor state_of(GraphState& state, TensorId staged) {
  return state.handle(*state.tensors[staged].stored->stages);
}

// State of its own that goes with this state, declared when it is first needed.
Place companion(const Tensor& state, const std::string& suffix, const Shape& shape, ElementType type) {
  const Graph graph = state.graph();
  const std::string name = state.name() + suffix;
  if (const Tensor known = graph.find(name)) return known.value();
  return graph.state(name, shape, {.type = type, .saved = Saved::never}, state.where()).value();
}

Place before_step(const Tensor& state) {
  return companion(state, ".before_step", state.shape(), state.type());
}
Place progress(const Tensor& state) { return companion(state, ".step_progress", {}, ElementType::f32); }

}  // namespace

namespace detail {

std::vector<TensorId> staged_behind(const GraphState& state, TensorId root) {
  std::set<TensorId> staged;
  for (const TensorId id : reach(state, {root})) {
    const std::vector<TensorId> stages = stages_in_use(state, state.tensors[id]);
    staged.insert(stages.begin(), stages.end());
  }
  return {staged.begin(), staged.end()};
}

Steps save_for_undo(GraphState& state, TensorId staged) {
  const Tensor saved = state_of(state, staged);
  const Place copy = before_step(saved);
  const Place so_far = progress(saved);
  return state.record({}, [&] {
    copy = select(so_far == backprop_has_run, copy, saved.value());
    so_far = max(so_far, forward_has_run);
  });
}

Steps keep_step_open(GraphState& state, TensorId staged) {
  const Place so_far = progress(state_of(state, staged));
  return state.record({}, [&] { so_far = select(so_far == committed, committed, backprop_has_run); });
}

Steps start_staged(GraphState& state, TensorId staged) {
  return state.record({}, [&] { state.handle(staged).value() = state_of(state, staged).value(); });
}

Steps apply_staged(GraphState& state, TensorId staged) {
  const Tensor next = state.handle(staged);
  const Tensor updated = state_of(state, staged);
  return state.record({}, [&] { updated.value() = RightSide(next.value(), next.where()); });
}

}  // namespace detail

std::vector<Tensor> staged_state(const Tensor& loss) {
  const auto state = Internals::state(loss);
  std::vector<Tensor> tensors;
  for (const TensorId staged : detail::staged_behind(*state, Internals::id(loss)))
    tensors.push_back(state_of(*state, staged));
  return tensors;
}

Code undo_state(const Tensor& loss) {
  return loss.graph().code("undo state", [&] {
    for (const Tensor& state : staged_state(loss)) {
      const Place copy = before_step(state);
      state.value() = select(progress(state) == committed, state.value(), copy);
    }
  });
}

Code commit_state(const Tensor& loss) {
  return loss.graph().code("commit state", [&] {
    for (const Tensor& state : staged_state(loss)) progress(state) = committed;
  });
}

}  // namespace graft
