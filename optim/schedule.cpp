#include "optim/schedule.h"

#include <numbers>

#include "optim/option_checks.h"

namespace graft {

Schedule::Schedule(double rate) : formula_(Callable([rate](const Expr&) { return rate; })) {
  OptionChecks("the learning rate").at_least("a constant", rate, 0);
}

Schedule::Schedule(const Tensor& rate) : formula_(Callable([rate](const Expr&) { return rate; })) {
  if (rate.shape().elements() != 1) {
    throw Error(
        text("the learning rate '", rate.name(), "' must be a scalar, not ", to_string(rate.shape())));
  }
}

namespace schedule {

Schedule cosine(double peak, int64_t steps, double lowest) {
  OptionChecks("cosine")
      .at_least("lowest", lowest, 0)
      .at_least("peak", peak, lowest)
      .at_least("steps", steps, 1);
  return [=](const Expr& step) {
    const Expr progress = min(step / steps, 1);
    return lowest + (peak - lowest) / 2 * (1 + cos(std::numbers::pi * progress));
  };
}

Schedule step_decay(double rate, int64_t period, double factor) {
  OptionChecks("step_decay")
      .at_least("rate", rate, 0)
      .at_least("period", period, 1)
      .at_least("factor", factor, 0);
  // The half keeps the quotient away from the whole numbers, where rounding would decide.
  return [=](const Expr& step) { return rate * pow(factor, floor((step + 0.5) / period)); };
}

Schedule warm_up(int64_t steps, const Schedule& then) {
  OptionChecks("warm_up").at_least("steps", steps, 0);
  if (steps == 0) return then;
  return [=](const Expr& step) {
    const Expr ramp = min((step + 1) / steps, 1);
    return ramp * then(max(step - steps, 0));
  };
}

}  // namespace schedule
}  // namespace graft
