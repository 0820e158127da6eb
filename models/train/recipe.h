#pragma once

#include <optional>

#include "framework/io/metadata.h"
#include "models/data/open_data.h"
#include "models/families/settings.h"
#include "models/families/training_defaults.h"
#include "optim/optimizer.h"

namespace graft {

/// How a `Job` trains its model. What is left out comes from the family's `TrainingDefaults`, which
/// docs/commands.md lists.
struct Recipe {
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  std::optional<int64_t> batch;
  int64_t accumulate = 1;

  std::string optimizer = "adamw";  ///< "sgd", "adam" or "adamw".
  std::optional<double> lr;
  std::optional<double> momentum;  ///< For Adam, its beta1.
  std::optional<double> beta2;
  std::optional<double> weight_decay;  ///< See `Family::decays_only_matrices`.
  std::optional<double> clip;

  std::string schedule = "cosine";  ///< Or "constant".
  std::optional<int64_t> warmup;
  std::optional<double> min_lr;

  /// For a classifier: the share of each label that training spreads over all classes.
  std::optional<double> label_smoothing;
};

/// A recipe with nothing left out.
struct Regimen {
  int64_t steps = 0;
  int64_t batch = 0;
  OptimizerSpec optimizer;
  Settings settings;        ///< Those of the optimizer and the schedule, which a resumed run must repeat.
  int64_t valid_every = 0;  ///< The default for `FitOptions::valid_every`.
  double label_smoothing = 0;
};

/// `fine_tunes` says that the weights are already trained. Throws at a value that is out of range, or that
/// the optimizer or the schedule has no use for.
Regimen work_out(const Recipe& recipe, const ModelSettings& model, const Data& data, bool fine_tunes,
                 const TrunkCase& trunk = {});

}  // namespace graft
