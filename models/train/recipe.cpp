#include "models/train/recipe.h"

#include <algorithm>

#include "models/train/fit_options.h"
#include "optim/adam.h"
#include "optim/option_checks.h"
#include "optim/sgd.h"

namespace graft {
namespace {

/// What trains a kind of model well with AdamW.
struct Defaults {
  int64_t batch = 64;
  int64_t epochs = 0;
  int64_t least_steps = 0;  ///< Small data sets get more epochs, to reach this.
  double lr = 2e-3;
  double beta2 = 0.999;
  double weight_decay = 0.01;
  double clip = 0;
  double warmup_share = 0;  ///< Of the steps.
  double min_lr_share = 0;  ///< Of the rate.
};

Defaults gpt_defaults(const ModelSettings& model, const Data& data, bool fine_tunes) {
  constexpr int64_t tokens_in_a_batch = 768;
  return {.batch = std::clamp<int64_t>(tokens_in_a_batch / data.preprocessing.input_dims[0], 1, 12),
          .least_steps = 2000,
          .lr = fine_tunes && model.lora_rank == 0 ? 1e-4 : 1e-3,
          .beta2 = 0.99,
          .weight_decay = 0.1,
          .clip = 1,
          .warmup_share = 0.05,
          .min_lr_share = 0.1};
}

Defaults defaults_for(const ModelSettings& model, const Data& data, bool fine_tunes) {
  if (model.kind == "gpt") return gpt_defaults(model, data, fine_tunes);
  if (model.is_language_model()) return {.batch = 32, .least_steps = 2000, .lr = 3e-3};
  if (model.kind == "cnn") return {.epochs = 3, .least_steps = 500};
  if (model.kind == "resnet20") return {.epochs = 10, .least_steps = 500, .lr = 3e-3, .weight_decay = 0.05};
  if (!data.preprocessing.columns.empty()) return {.batch = 32, .epochs = 10, .least_steps = 1000};
  return {.batch = 128, .epochs = 10, .least_steps = 1000};
}

int64_t steps_for(const Recipe& recipe, const Defaults& defaults, int64_t batch, const Dataset& train) {
  FitOptions length{.batch = batch, .accumulate = recipe.accumulate};
  if (recipe.epochs || recipe.steps) {
    OptionChecks("training")
        .at_least("epochs", recipe.epochs.value_or(1), 1)
        .at_least("steps", recipe.steps.value_or(1), 1);
    length.epochs = recipe.epochs.value_or(0);
    length.steps = recipe.steps.value_or(0);
  } else if (defaults.epochs == 0) {
    length.steps = defaults.least_steps;
  } else {
    length.epochs = std::max(defaults.epochs, (defaults.least_steps - 1) / planned_steps(train, length) + 1);
  }
  return planned_steps(train, length);
}

/// Fills in the recipe's values, and keeps a record of them.
class Choices {
 public:
  Choices(const Recipe& recipe, const Defaults& defaults, Settings& record)
      : recipe_(recipe), defaults_(defaults), record_(record) {}

  OptimizerSpec optimizer(int64_t steps, const std::vector<ParameterGroup>& groups) {
    const double clip = recipe_.clip.value_or(defaults_.clip);
    const double decay =
        recipe_.weight_decay.value_or(recipe_.optimizer == "adamw" ? defaults_.weight_decay : 0);
    if (recipe_.optimizer == "adamw") return adam<AdamW>(steps, decay, clip, groups);
    if (recipe_.optimizer == "adam") return adam<Adam>(steps, decay, clip, groups);
    if (recipe_.optimizer != "sgd")
      throw Error(text("there is no optimizer '", recipe_.optimizer, "': choose sgd, adam or adamw"));
    if (recipe_.beta2) throw Error("sgd has no beta2");
    return Sgd::Options{.lr = rate(steps, 0.05),
                        .momentum = choose("momentum", recipe_.momentum, 0.0),
                        .weight_decay = decay,
                        .clip = clip,
                        .groups = groups};
  }

 private:
  template <class Kind>
  OptimizerSpec adam(int64_t steps, double decay, double clip, const std::vector<ParameterGroup>& groups) {
    return typename Kind::Options{.lr = rate(steps, defaults_.lr),
                                  .beta1 = choose("momentum", recipe_.momentum, 0.9),
                                  .beta2 = choose("beta2", recipe_.beta2, defaults_.beta2),
                                  .weight_decay = decay,
                                  .clip = clip,
                                  .groups = groups};
  }

  Schedule rate(int64_t steps, double usual_peak) {
    const double peak = choose("lr", recipe_.lr, usual_peak);
    OptionChecks("training").at_least("lr", peak, 0);
    record_["schedule"] = recipe_.schedule;
    if (recipe_.schedule == "constant") {
      if (recipe_.min_lr) throw Error("a constant schedule has no min_lr");
      return schedule::warm_up(choose("warmup", recipe_.warmup, int64_t{0}), peak);
    }
    if (recipe_.schedule != "cosine")
      throw Error(text("there is no schedule '", recipe_.schedule, "': choose constant or cosine"));
    record_["steps"] = text(steps);
    const auto warmup = choose("warmup", recipe_.warmup,
                               std::min<int64_t>(100, std::llround(defaults_.warmup_share * steps)));
    const double lowest = choose("min_lr", recipe_.min_lr, defaults_.min_lr_share * peak);
    OptionChecks("training").at_least("warmup", warmup, 0).at_least("min_lr", lowest, 0);
    if (lowest > peak) throw Error(text("min_lr (", lowest, ") cannot be above lr (", peak, ')'));
    return schedule::warm_up(warmup, schedule::cosine(peak, std::max<int64_t>(steps - warmup, 1), lowest));
  }

  template <class Number>
  Number choose(const std::string& name, std::optional<Number> given, Number usual) {
    record_[name] = text(given.value_or(usual));
    return given.value_or(usual);
  }

  const Recipe& recipe_;
  const Defaults& defaults_;
  Settings& record_;
};

}  // namespace

Regimen work_out(const Recipe& recipe, const ModelSettings& model, const Data& data, bool fine_tunes) {
  const Defaults defaults = defaults_for(model, data, fine_tunes);
  Regimen regimen{.batch = recipe.batch.value_or(defaults.batch)};
  regimen.steps = steps_for(recipe, defaults, regimen.batch, *data.train);
  const std::vector<ParameterGroup> groups(model.kind == "gpt" ? 1 : 0, no_decay_on_vectors());
  regimen.optimizer = Choices(recipe, defaults, regimen.settings).optimizer(regimen.steps, groups);
  return regimen;
}

}  // namespace graft
