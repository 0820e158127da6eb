#pragma once

#include <memory>
#include <vector>

#include "models/train/features.h"
#include "models/train/job.h"

// What a `Job` does for a model with a pretrained trunk, beside training it.

namespace graft {

/// Freezes the trunk if the options say so, or else, on photos, its batch norms. In batches of 16, their
/// statistics are so far from those that the trunk knows that a short run ends worse than it began.
void freeze_for_tuning(const Model& model, const JobOptions& options, const Data& data);

/// Starts a new head well, and computes a frozen trunk's features once. For any other job, it changes
/// nothing.
class TrunkTuning {
 public:
  /// The model must outlive it, and be frozen as it is to be trained. Adds to the data's notes.
  TrunkTuning(const Model& model, const JobOptions& options, Data& data, bool has_new_head);

  const TrunkCase& trunk_case() const { return case_; }
  /// The job's samples, or their features.
  const SharedDataset& train() const { return train_; }
  const SharedDataset& valid() const { return valid_; }
  /// At least the first `count` of `train`, which can be read before the run has computed all features.
  SharedDataset first_samples(int64_t count, int64_t batch) const;

  /// Makes the run do that work, before it calls the hooks that it already has.
  void add_hooks(FitOptions& fit);

 private:
  SharedDataset features_of(SharedDataset samples);
  void start_head(int64_t batch) const;

  const Model* model_;
  OnProgress on_progress_;
  TrunkCase case_;
  SharedDataset samples_;  ///< To train on, as the data have them.
  SharedDataset train_;
  SharedDataset valid_;
  std::vector<std::shared_ptr<FeatureSet>> feature_sets_;
  SharedDataset for_head_;  ///< The samples or features to fit a new head on, until that is done.
};

}  // namespace graft
