#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/data/dataset.h"
#include "models/data/open_data.h"
#include "models/families/model.h"
#include "models/families/text_encoder.h"
#include "models/train/inputs.h"

// A frozen trunk gives a sample the same features in every epoch. They are then computed once, and each step
// runs only the head.

namespace graft {

/// The fields "x", "mask" and "types", with this prefix to their names.
TextInputs text_inputs(const Inputs& in, const std::string& prefix = "");

/// The trunk's result for the fields that `open_data` gives.
Tensor features_of(const Model& model, const Inputs& in, Mode mode);

/// Whether the model has a trunk, of which no parameter is trained.
bool has_frozen_trunk(const Model& model);
/// Freezes all but the head. Throws if the model is not a trunk and a head.
void freeze_trunk(const Model& model);
/// Whether training would apply dropout in the trunk, to samples with these fields.
bool trunk_is_random(const Model& model, const std::vector<Field>& fields);

/// The samples of another data set, with the field "features" in place of the model's inputs. They keep
/// their "y" and their lengths, and so a `Sampler` puts the same ones together.
class FeatureSet final : public Dataset {
 public:
  /// The model must outlive it. It can be filled only after `compute`.
  FeatureSet(const Model& model, SharedDataset samples);

  /// Runs the trunk in `Mode::eval`, with its weights as they are now. All ranks call it, and share the work.
  void compute(int64_t batch, const OnProgress& on_progress = {});

  int64_t size() const override { return samples_->size(); }
  std::vector<Field> fields() const override { return {features_, target_}; }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override;
  int64_t length_of(int64_t sample) const override { return samples_->length_of(sample); }

 private:
  const Model* model_;
  SharedDataset samples_;
  Field features_;
  Field target_;

  std::vector<int64_t> row_of_;  ///< For each sample, its row in the three below.
  std::vector<float> values_;
  std::vector<int32_t> labels_;  ///< If "y" is a class.
  std::vector<float> targets_;   ///< If not.
};

}  // namespace graft
