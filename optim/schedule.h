#pragma once

#include <functional>

#include "framework/base/copied_on_move.h"
#include "framework/tensor/expr.h"

namespace graft {

/// The learning rate as a function of the number of steps taken so far, which starts at 0. It is compiled
/// into the training step, so a rate that changes needs no new compile.
class Schedule {
 public:
  // Each of these is written where an option asks for a rate.
  /// A constant rate.
  Schedule(double rate);
  /// A `Graph::scalar`, which the caller changes between steps with `fill` or a binding.
  Schedule(const Tensor& rate);
  /// Any formula: `[](const Expr& step) { return 0.1 / sqrt(step + 1); }`.
  template <std::invocable<const Expr&> Formula>
  Schedule(Formula formula) : formula_(Callable(std::move(formula))) {}

  Expr operator()(const Expr& step) const { return formula_(step); }

 private:
  using Callable = std::function<Expr(const Expr&)>;
  CopiedOnMove<Callable> formula_;
};

namespace schedule {

/// Half a cosine wave from `peak` at step 0 down to `lowest` at step `steps`, where it stays.
Schedule cosine(double peak, int64_t steps, double lowest = 0);

/// `rate`, multiplied by `factor` after every `period` steps.
Schedule step_decay(double rate, int64_t period, double factor = 0.1);

/// Rises in `steps` equal parts to the first rate of `then`, whose own count starts when the warm-up is over.
Schedule warm_up(int64_t steps, const Schedule& then);

}  // namespace schedule
}  // namespace graft
