#include "models/train/fit_options.h"

#include <algorithm>
#include <limits>

#include "models/train/sampler.h"
#include "optim/option_checks.h"

namespace graft {

const Dataset& DatasetRef::get() const {
  if (data_ == nullptr) throw Error("the data set is a null pointer");
  return *data_;
}

int64_t planned_steps(DatasetRef train, const FitOptions& options) {
  const OptionChecks checks("training");
  checks.at_least("epochs", options.epochs, 0)
      .at_least("steps", options.steps, 0)
      .at_least("valid_every", options.valid_every, 0)
      .at_least("patience", options.patience, 0)
      .at_least("save_every", options.save_every, 0)
      .at_least("log_every", options.log_every, 1);
  const Sampler sampler(train.get(), {.batch = options.batch, .accumulate = options.accumulate});
  const int64_t per_epoch = sampler.steps_per_epoch();
  if (options.epochs == 0 && options.steps == 0) return per_epoch;

  // The graph counts steps in 32 bits.
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  // So many are already too many, and more could overflow the product below.
  const int64_t too_many_epochs = most / per_epoch + 1;
  const int64_t by_epochs = std::min(options.epochs, too_many_epochs) * per_epoch;

  int64_t steps = std::numeric_limits<int64_t>::max();
  if (options.epochs > 0) steps = by_epochs;
  if (options.steps > 0) steps = std::min(steps, options.steps);
  if (steps > most) checks.fail(text("a run can have at most ", most, " steps"));
  return steps;
}

}  // namespace graft
