#pragma once

#include "framework/tensor/graph.h"
#include "optim/lbfgs/vectors.h"

namespace graft::quasi_newton {

/// A loss as a function of one vector of weights.
///
/// A line search needs the same function in every trial, but forward code draws new random numbers and
/// updates running statistics. So each trial starts from the state that `begin` found, and only the updates
/// of `begin`'s own evaluation last.
class CompiledLoss {
 public:
  CompiledLoss(const Tensor& loss, std::vector<Tensor> trained);

  /// Whether a parameter has been frozen or unfrozen since it was compiled.
  bool is_outdated() const;

  /// Evaluates at the graph's weights. If the result is not finite, the graph's state stays as it was.
  Point begin(Bindings bindings);
  /// Leaves the graph at the trial, until `settle`.
  Point try_weights(Floats weights, Bindings bindings);
  /// Gives the graph these weights, and the state that `begin` left.
  void settle(const Floats& weights) const;

 private:
  using StateCopy = std::vector<std::vector<std::byte>>;

  Point evaluate(Floats weights, Bindings bindings);
  void write_weights(const Floats& weights) const;
  StateCopy copy_state() const;
  void restore_state(const StateCopy& copy) const;

  Tensor loss_;
  std::vector<Tensor> trained_;
  std::vector<bool> frozen_;  ///< For each parameter of the loss.
  Tensor whole_loss_;         ///< Over the batches of all replicas.
  std::optional<Routine> routine_;
  std::vector<Tensor> state_;  ///< What an evaluation updates.
  StateCopy before_begin_;
  StateCopy after_begin_;
};

}  // namespace graft::quasi_newton
