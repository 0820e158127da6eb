// Expands a request for backprop into the backprop code of each tensor behind the loss that needs a
// gradient, in reverse order of creation. For h = f(w) and loss = g(h):
//
//   zero_grads(loss)    =>    w.grad = 0
//   backprop(loss)      =>    h.grad = 0; loss.grad = 0
//                             loss.grad += 1
//                             h.grad += loss.grad * g'(h)
//                             w.grad += h.grad * f'(w)
//
// Forward code that the routine has not run by then is replayed first.

#include <ranges>
#include <vector>

#include "framework/tensor/detail/record.h"
#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {

void Gatherer::emit(const ZeroGradsStep& zero, const Context& /*context*/) {
  ledger_.watch_frozen(zero.loss);
  for (const TensorId id : gradients_.behind({zero.loss})) {
    const TensorKind kind = state_.tensors[id].kind;
    if (kind == TensorKind::parameter) {
      ledger_.zeroed(id, zero.loss);
      zero_gradient(id);
    } else if (kind == TensorKind::input) {
      // In a loop, an input's gradient may be that of the round before.
      if (scope_ != root_scope && awaiting_backprop_.contains(zero.loss)) start_input_grad(id);
      if (facts_[id].uses_grad) zero_gradient(id);
    }
  }
}

void Gatherer::emit(const BackpropStep& backprop, const Context& /*context*/) {
  const Context seeding{.is_backprop = true, .run = Run::replay};
  // The other kind is that of a scan's body.
  const bool is_of_a_loss = !backprop.within;
  if (is_of_a_loss) end_forward_pass(backprop.roots.front());
  for (const TensorId root : backprop.roots) need(root, seeding);

  const std::vector<TensorId> reached = gradients_.behind(backprop.roots, backprop.within);
  for (const TensorId id : reached) {
    const TensorKind kind = state_.tensors[id].kind;
    if (is_of_a_loss) timeline_.require_same_operands(id);
    if (kind == TensorKind::parameter && is_of_a_loss) ledger_.added(id, backprop.roots.front());
    if (kind == TensorKind::computed) emit(fill_statement(state_, id, Field::grad, 0), seeding);
    if (kind == TensorKind::input) start_input_grad(id);
  }
  emit(backprop.body, seeding);

  for (const TensorId id : std::views::reverse(reached)) {
    const Context own{.owner = id, .is_backprop = true, .run = Run::replay};
    in_block(scope_, {.name = "backprop of " + state_.name_of(id)},
             [&] { emit(state_.tensors[id].backprop, own); });
  }
}

void Gatherer::emit(const ExpectationStep& expectation, const Context& /*context*/) {
  ledger_.expected(expectation);
}

void Gatherer::zero_gradient(TensorId id) {
  emit(fill_statement(state_, id, Field::grad, 0), {.is_backprop = true});
}

// An input's gradient starts at zero once in each run, outside all loops.
void Gatherer::start_input_grad(TensorId input) {
  if (facts_[input].uses_grad) return;
  in_block(root_scope, {.name = "zero " + state_.name_of(input) + ".grad"}, [&] { zero_gradient(input); });
}

}  // namespace graft::detail
