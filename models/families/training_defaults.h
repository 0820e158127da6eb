#pragma once

#include <cstdint>

#include "models/families/settings.h"

namespace graft {

/// What a family's training defaults may depend on.
struct TrainingCase {
  const ModelSettings& model;
  /// The most tokens in a sample, for a language model. It can be less than the model's context.
  int64_t window = 0;
  bool data_are_a_table = false;
  /// Whether training starts from weights that are already trained.
  bool fine_tunes = false;
  /// Whether the data are text that a pretrained model's own tokenizer has read.
  bool data_are_tokenized = false;
  int64_t samples = 0;  ///< To train on.
};

/// What trains a family well with AdamW and a cosine schedule. A `Recipe` takes from here what it leaves out.
struct TrainingDefaults {
  int64_t batch = 64;
  /// With 0, a run takes exactly `least_steps`.
  int64_t epochs = 10;
  /// A small data set gets more epochs, to reach so many steps.
  int64_t least_steps = 1000;

  double lr = 2e-3;
  double beta2 = 0.999;
  double weight_decay = 0.01;
  /// The largest norm of all gradients together, or 0 for any.
  double clip = 0;

  /// The share of the steps in which the rate rises.
  double warmup_share = 0;
  /// The share of the rate at which the cosine ends.
  double min_lr_share = 0;
};

/// For a pretrained language model on text, with adapters or without.
TrainingDefaults text_tuning(const TrainingCase& job);

}  // namespace graft
