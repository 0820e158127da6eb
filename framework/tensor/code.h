#pragma once

#include <functional>

#include "framework/tensor/place.h"

namespace graft {

namespace detail {
struct Step;
}

/// Assignment code that is ready to be compiled or to be included in other code. The default is the no-op.
class Code {
 public:
  Code() = default;
  /// The same as `consume_forward_code`.
  Code(const Tensor& tensor);

  /// Adds this code to the code that is being written.
  void include() const;
  /// Includes it, and gives the left side of its last assignment.
  Place result() const;

 private:
  friend detail::Internals;
  CopiedOnMove<std::weak_ptr<detail::GraphState>> graph_;
  CopiedOnMove<std::shared_ptr<const std::vector<detail::Step>>> steps_;
};

Code sequence(const std::vector<Code>& parts);

/// All the code that computes the tensor. This counts as a consumer outside the graph, so the tensor stays in
/// memory and the routine can read it. A routine computes a tensor once, before its first use, unless a later
/// training step needs it anew.
Code consume_forward_code(const Tensor& tensor);

/// Zeroes the gradients of the parameters behind the loss.
Code zero_grads(const Tensor& loss);

/// Adds `seed` times the loss's gradients to those of its parameters. Those of inputs that require one start
/// at zero in each run. Forward code that the routine has not run is recomputed, with the random numbers of
/// the last forward run and without a second update of state.
Code backprop(const Tensor& loss, const Expr& seed = 1);

/// Forward code, `zero_grads` and `backprop`. The loss is computed from the weights as they are then, also in
/// a loop or after another step of the same routine.
Code grad_update(const Tensor& loss);

/// The state that the loss's forward code updates, such as running statistics, in order of creation.
std::vector<Tensor> staged_state(const Tensor& loss);

/// Takes back the updates of that state by the forward code of the current step, with all its parts.
Code undo_state(const Tensor& loss);

/// Ends the step: `undo_state` no longer reaches its updates.
Code commit_state(const Tensor& loss);

/// The parameters that get a gradient from the loss, in order of creation. Frozen ones are left out.
std::vector<Tensor> parameters_of(const Tensor& loss);

/// A tensor is a forward root until an operator, a statement, a call or `consume_forward_code` consumes its
/// value.
bool is_fwd_root(const Tensor& tensor);
/// A differentiable tensor is a backprop root until a differentiable operator or `backprop` consumes it.
bool is_backprop_root(const Tensor& tensor);

}  // namespace graft
