#include "framework/base/error.h"
#include "framework/tensor/detail/reach.h"

namespace graft {
namespace {

using detail::GraphState;
using detail::Internals;
using detail::Steps;
using detail::TensorId;

std::shared_ptr<GraphState> graph_of(const Code& code) {
  std::shared_ptr<GraphState> state = Internals::state(code);
  if (state == nullptr) throw Error("code is used after its graph was destroyed");
  return state;
}

void require_gradient(GraphState& state, TensorId loss) {
  if (!state.tensors[loss].has_grad) {
    throw Error(text(state.describe(loss),
                     " has no gradient: it depends on no parameter, and on no input that requires one"));
  }
}

}  // namespace

Code::Code(const Tensor& tensor) : Code(consume_forward_code(tensor)) {}

void Code::include() const {
  if (steps_ == nullptr) return;
  Steps& steps = graph_of(*this)->recording().steps;
  steps.insert(steps.end(), steps_->begin(), steps_->end());
}

Place Code::result() const {
  const detail::Assign* last = nullptr;
  if (steps_ != nullptr)
    detail::for_each_assign(*steps_, [&](const detail::Assign& assign) { last = &assign; });
  if (last == nullptr) throw Error("code without an assignment has no left side to be an operand");
  include();
  return Internals::place(graph_of(*this)->ref(last->target.id(), last->target.field), last->where);
}

Code sequence(const std::vector<Code>& parts) {
  std::shared_ptr<GraphState> state;
  Steps steps;
  for (const Code& part : parts) {
    const Steps* more = Internals::steps(part);
    if (more == nullptr) continue;
    if (state != nullptr && state != graph_of(part)) throw Error("code from two graphs cannot be joined");
    state = graph_of(part);
    steps.insert(steps.end(), more->begin(), more->end());
  }
  return state == nullptr ? Code() : Internals::code(*state, std::move(steps));
}

Code consume_forward_code(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  state->roots.keep(Internals::id(tensor));
  return Internals::code(*state, {detail::ForwardStep{Internals::id(tensor)}});
}

Code zero_grads(const Tensor& loss) {
  const auto state = Internals::state(loss);
  require_gradient(*state, Internals::id(loss));
  return Internals::code(*state, {detail::ZeroGradsStep{Internals::id(loss)}});
}

Code backprop(const Tensor& loss, const Expr& seed) {
  const auto state = Internals::state(loss);
  const TensorId id = Internals::id(loss);
  require_gradient(*state, id);
  state->roots.add_backprop(id);
  const Place grad = Internals::place(state->ref(id, detail::Field::grad), loss.where());
  Steps seeding = state->record({.scope = state->current_scope()}, [&] { grad += {seed, loss.where()}; });
  return Internals::code(*state, {detail::BackpropStep{.roots = {id}, .body = std::move(seeding)}});
}

Code grad_update(const Tensor& loss) {
  return sequence({consume_forward_code(loss), zero_grads(loss), backprop(loss)});
}

std::vector<Tensor> parameters_of(const Tensor& loss) {
  const auto state = Internals::state(loss);
  std::vector<Tensor> parameters;
  for (const TensorId id : detail::GradientNeeds(*state).behind({Internals::id(loss)})) {
    if (state->tensors[id].kind == TensorKind::parameter) parameters.push_back(state->handle(id));
  }
  return parameters;
}

bool is_fwd_root(const Tensor& tensor) {
  return Internals::state(tensor)->roots.is_forward_root(Internals::id(tensor));
}

bool is_backprop_root(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  const TensorId id = Internals::id(tensor);
  return state->tensors[id].has_grad && state->roots.is_backprop_root(id);
}

}  // namespace graft
