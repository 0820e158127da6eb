#include "models/train/recipe.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "framework/base/option_text.h"
#include "models/families/family.h"
#include "models/train/fit_options.h"
#include "optim/adam.h"
#include "optim/option_checks.h"
#include "optim/sgd.h"

namespace graft {
namespace {

// A family's rate is for AdamW. Plain SGD needs a much higher one.
constexpr double usual_sgd_rate = 0.05;
constexpr double usual_beta1 = 0.9;
// In steps. A long run needs no longer a warm-up than a short one.
constexpr int64_t longest_usual_warmup = 100;

TrainingDefaults defaults_for(const ModelSettings& model, const Data& data, bool fine_tunes,
                              const TrunkCase& trunk) {
  if (trunk.has_ready_features) return head_training();
  const Family& family = model.family();
  if (!family.training) return {};
  const Preprocessing& fitted = data.preprocessing;
  const int64_t window = fitted.task == Task::next_token ? fitted.input_dims[0] : 0;
  return family.training({.model = model,
                          .window = data.longest > 0 ? data.longest : window,
                          .data_are_a_table = !fitted.columns.empty(),
                          .data_are_photos = fitted.images.has_value(),
                          .fine_tunes = fine_tunes,
                          .data_are_tokenized = fitted.tokenized.has_value(),
                          .samples = data.train->size(),
                          .trunk = trunk});
}

// An epoch of a pretrained model can take hours, which is too long to wait for news.
int64_t usual_valid_every(const Recipe& recipe, const Data& data, int64_t batch) {
  if (!data.preprocessing.tokenized || !data.valid) return 0;
  // A sample takes a third of the time to validate that it takes to train on, so validation takes about 4%.
  // An encoder's steps are so short that saving each best model would add as much again.
  const int64_t trained_for_each_validated = data.preprocessing.is_for_text_encoder() ? 16 : 8;
  constexpr int64_t fewest_steps = 50;
  const int64_t samples = trained_for_each_validated * data.valid->size();
  const int64_t steps = std::max(fewest_steps, samples / batch / recipe.accumulate);
  const int64_t epoch = planned_steps(*data.train, {.batch = batch, .accumulate = recipe.accumulate});
  return 2 * steps <= epoch ? steps : 0;
}

int64_t steps_for(const Recipe& recipe, const TrainingDefaults& defaults, int64_t batch,
                  const Dataset& train) {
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
    const int64_t steps_in_an_epoch = planned_steps(train, length);
    const int64_t epochs_for_least_steps = (defaults.least_steps - 1) / steps_in_an_epoch + 1;
    length.epochs = std::max(defaults.epochs, epochs_for_least_steps);
  }
  return planned_steps(train, length);
}

double label_smoothing_for(const Recipe& recipe, const TrainingDefaults& defaults, Task task) {
  if (task != Task::classify) {
    if (recipe.label_smoothing.value_or(0) == 0) return 0;
    throw Error(text(option_text("label_smoothing"), " is only for a classifier"));
  }
  const double share = recipe.label_smoothing.value_or(defaults.label_smoothing);
  if (share >= 0 && share < 1) return share;
  throw Error(text(option_text("label_smoothing"), " must be at least 0 and below 1, not ", share));
}

std::vector<ParameterGroup> groups_for(const Recipe& recipe, const TrainingDefaults& defaults,
                                       const Family& family, const TrunkCase& trunk) {
  std::vector<ParameterGroup> groups;
  if (family.decays_only_matrices) groups.push_back(no_decay_on_vectors());
  // A rate that the user gives is for all weights.
  const bool has_usual_rate = !recipe.lr && recipe.optimizer != "sgd";
  if (has_usual_rate && defaults.new_head_lr > defaults.lr && !trunk.new_output_weight.empty()) {
    groups.push_back({.members = named_like(trunk.new_output_weight),
                      .lr_scale = defaults.new_head_lr / defaults.lr,
                      .may_be_empty = true});
  }
  return groups;
}

/// Makes the optimizer and its schedule from the recipe and the defaults, and keeps a record of the values.
class OptimizerChooser {
 public:
  OptimizerChooser(const Recipe& recipe, const TrainingDefaults& defaults, int64_t steps)
      : recipe_(recipe), defaults_(defaults), steps_(steps) {}

  OptimizerSpec optimizer(const std::vector<ParameterGroup>& groups) {
    if (recipe_.optimizer == "adamw") return adam<AdamW>(defaults_.weight_decay, groups);
    if (recipe_.optimizer == "adam") return adam<Adam>(/*usual_decay=*/0, groups);
    if (recipe_.optimizer == "sgd") return sgd(groups);
    throw Error(text("there is no optimizer '", recipe_.optimizer, "': choose sgd, adam or adamw"));
  }

  const Settings& record() const { return record_; }

 private:
  OptimizerSpec sgd(const std::vector<ParameterGroup>& groups) {
    if (recipe_.beta2) throw Error("sgd has no beta2");
    return Sgd::Options{.lr = rate(usual_sgd_rate),
                        .momentum = choose("momentum", recipe_.momentum, 0.0),
                        .weight_decay = recipe_.weight_decay.value_or(0),
                        .clip = recipe_.clip.value_or(defaults_.clip),
                        .groups = groups};
  }

  template <class Kind>
  OptimizerSpec adam(double usual_decay, const std::vector<ParameterGroup>& groups) {
    return typename Kind::Options{.lr = rate(defaults_.lr),
                                  .beta1 = choose("momentum", recipe_.momentum, usual_beta1),
                                  .beta2 = choose("beta2", recipe_.beta2, defaults_.beta2),
                                  .weight_decay = recipe_.weight_decay.value_or(usual_decay),
                                  .clip = recipe_.clip.value_or(defaults_.clip),
                                  .groups = groups};
  }

  Schedule rate(double usual_peak) {
    const double peak = choose("lr", recipe_.lr, usual_peak);
    OptionChecks("training").at_least("lr", peak, 0);
    record_["schedule"] = recipe_.schedule;
    if (recipe_.schedule == "constant") return constant_rate(peak);
    if (recipe_.schedule == "cosine") return cosine_rate(peak);
    throw Error(text("there is no schedule '", recipe_.schedule, "': choose constant or cosine"));
  }

  Schedule constant_rate(double peak) {
    if (recipe_.min_lr) throw Error("a constant schedule has no min_lr");
    const int64_t warmup = choose("warmup", recipe_.warmup, int64_t{0});
    return schedule::warm_up(warmup, peak);
  }

  Schedule cosine_rate(double peak) {
    record_["steps"] = text(steps_);  // The cosine spans them, so a resumed run cannot change them.
    const int64_t share_of_the_steps = std::llround(defaults_.warmup_share * static_cast<double>(steps_));
    const int64_t warmup =
        choose("warmup", recipe_.warmup, std::min(share_of_the_steps, longest_usual_warmup));
    const double lowest = choose("min_lr", recipe_.min_lr, defaults_.min_lr_share * peak);
    OptionChecks("training").at_least("warmup", warmup, 0).at_least("min_lr", lowest, 0);
    if (lowest > peak) throw Error(text("min_lr (", lowest, ") cannot be above lr (", peak, ')'));

    const int64_t falling_steps = std::max<int64_t>(steps_ - warmup, 1);
    return schedule::warm_up(warmup, schedule::cosine(peak, falling_steps, lowest));
  }

  template <class Number>
  Number choose(const std::string& name, std::optional<Number> given, Number usual) {
    const Number chosen = given.value_or(usual);
    record_[name] = text(chosen);
    return chosen;
  }

  const Recipe& recipe_;
  const TrainingDefaults& defaults_;
  int64_t steps_;
  Settings record_;
};

}  // namespace

Regimen work_out(const Recipe& recipe, const ModelSettings& model, const Data& data, bool fine_tunes,
                 const TrunkCase& trunk) {
  const TrainingDefaults defaults = defaults_for(model, data, fine_tunes, trunk);
  const int64_t batch = recipe.batch.value_or(defaults.batch);
  const int64_t steps = steps_for(recipe, defaults, batch, *data.train);

  OptimizerChooser chooser(recipe, defaults, steps);
  const OptimizerSpec optimizer = chooser.optimizer(groups_for(recipe, defaults, model.family(), trunk));
  const double smoothing = label_smoothing_for(recipe, defaults, data.preprocessing.task);
  Settings settings = chooser.record();
  if (smoothing != 0) settings["label_smoothing"] = text(smoothing);
  return {.steps = steps,
          .batch = batch,
          .optimizer = optimizer,
          .settings = settings,
          .valid_every = usual_valid_every(recipe, data, batch),
          .label_smoothing = smoothing};
}

}  // namespace graft
