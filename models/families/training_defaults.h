#pragma once

#include <cstdint>
#include <string>

#include "models/families/settings.h"

namespace graft {

/// How a job treats a pretrained trunk.
struct TrunkCase {
  bool is_frozen = false;
  bool has_ready_features = false;  ///< They are computed once, so a step costs next to nothing.
  /// The model is good from the first step: its head is trained or fitted, and no running statistics move.
  bool starts_well = false;
  std::string new_output_weight;  ///< The name of a new head's last weight. Empty if the head is not new.
};

/// What a family's training defaults may depend on.
struct TrainingCase {
  const ModelSettings& model;
  /// The most tokens in a sample, for a model of text. It can be less than the model's context.
  int64_t window = 0;
  bool data_are_a_table = false;
  bool data_are_photos = false;
  /// Whether training starts from weights that are already trained.
  bool fine_tunes = false;
  /// Whether the data are text that a pretrained model's own tokenizer has read.
  bool data_are_tokenized = false;
  int64_t samples = 0;  ///< To train on.
  TrunkCase trunk;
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

  /// The rate of `TrunkCase::new_output_weight`, if it is not `lr`. It holds only where `lr` does.
  double new_head_lr = 0;
  /// For a classifier. See `Recipe::label_smoothing`.
  double label_smoothing = 0;
};

/// For a pretrained language model on text, with adapters or without.
TrainingDefaults text_tuning(const TrainingCase& job);

/// For a pretrained encoder on texts.
TrainingDefaults encoder_tuning(const TrainingCase& job);

/// The learning rates at which a pretrained trunk learns without forgetting what it knows.
struct ImageRates {
  double for_few = 0;   ///< For a few hundred images, if the model starts well.
  double for_many = 0;  ///< For a model that does not, and the most for any.
};

/// For a pretrained model on images.
TrainingDefaults image_tuning(const TrainingCase& job, ImageRates rates);

/// For any head, on features that are ready.
TrainingDefaults head_training();

}  // namespace graft
