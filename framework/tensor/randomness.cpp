#include "framework/tensor/randomness.h"

#include "framework/tensor/detail/reach.h"

namespace graft {

bool draws_random_numbers(const Tensor& tensor) {
  using namespace detail;
  const auto state = Internals::state(tensor);
  bool draws = false;
  const auto look_at_leaf = [&](const Term& leaf) { draws = draws || leaf.op == ir::Op::random; };
  for (const TensorId id : reach(*state, {Internals::id(tensor)})) {
    const Steps& forward = state->tensors[id].forward;
    for_each_assign(forward, [&](const Assign& assign) { for_each_leaf(*assign.value, look_at_leaf); });
    for_each_of<CallStep>(forward, [&](const CallStep& /*call*/) { draws = true; });
  }
  return draws;
}

}  // namespace graft
