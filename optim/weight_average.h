#pragma once

#include "optim/optimizer.h"

namespace graft {

/// An exponential moving average of the weights that an optimizer trains. It often validates better than they
/// do. It is training state, named "fc1.weight.average". Running statistics are not averaged.
class WeightAverage {
 public:
  /// `decay` is how much of the average a step keeps.
  explicit WeightAverage(const Optimizer& optimizer, double decay = 0.999);

  /// Belongs after the optimizer's update, and does nothing if that was skipped. A weight's first one
  /// copies it, so one that is unfrozen later joins in when this is called and compiled again.
  Code update() const;

  /// Calls `use` while the parameters hold the averages, to evaluate or to save them. The trained weights
  /// come back bit for bit, even if it throws. Before its first update, a weight stays as it is.
  void while_applied(const std::function<void()>& use);

 private:
  Tensor average_of(const Tensor& weight) const;
  /// Those that the optimizer trains, or has trained.
  std::vector<Tensor> weights() const;
  Code exchange(const std::vector<Tensor>& weights) const;

  double decay_;
  Optimizer optimizer_;
  std::string prefix_;
  Tensor count_;
  ParameterSteps steps_;
  std::optional<Routine> exchange_;
  size_t exchanged_ = 0;  ///< How many weights that routine has.
};

}  // namespace graft
