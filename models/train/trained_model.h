#pragma once

#include "framework/base/move_mark.h"
#include "models/data/open_data.h"
#include "models/data/preprocessing.h"
#include "models/families/model.h"
#include "models/train/class_report.h"
#include "models/train/evaluator.h"

namespace graft {

struct Evaluation {
  Scores scores;
  int64_t samples = 0;                ///< For a language model, the tokens that it predicted.
  std::optional<ClassReport> report;  ///< Of a classifier.
};

/// A model, built and loaded from a checkpoint of a `Job` or from a Hugging Face model folder. A family of
/// the program's own must be registered first.
///
/// Its weights, but for adapters, are stored and multiplied as frozen ones are. They can still be trained:
/// the first routine that wants a weight's gradient ends that.
class TrainedModel {
 public:
  /// `adapter` is a PEFT folder with LoRA adapters for that model, if it is not empty.
  explicit TrainedModel(const std::string& path, GraphOptions options = {}, const std::string& adapter = "");

  const Model& model() const;
  const Metadata& metadata() const { return metadata_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }

  /// Opens data to evaluate or to predict, scaled and encoded as the model's training data were.
  Data open(DataOptions options, Purpose purpose) const;

  // Without a batch size, these take that of training, and so repeat its validation to the last bit. A
  // model folder gets one that suits its samples.

  Evaluation evaluate(const Dataset& data, std::optional<int64_t> batch = {}) const;
  /// Calls `use` with the logits or values of some samples at a time, in order.
  void predict(const Dataset& data, const std::function<void(std::span<const float>)>& use,
               std::optional<int64_t> batch = {}) const;

 private:
  int64_t usual_batch(const Dataset& data) const;

  std::string path_;
  Metadata metadata_;
  Preprocessing preprocessing_;
  std::unique_ptr<Model> model_;
  MoveMark moves_;
};

/// Saves a model without adapters that computes what this one does, as safetensors if the path ends so. LoRA
/// adapters are merged into this model's own weights first.
void save_merged(const Model& model, const std::string& path);

}  // namespace graft
