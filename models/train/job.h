#pragma once

#include "framework/base/move_mark.h"
#include "models/families/family.h"
#include "models/families/model_file.h"
#include "models/train/recipe.h"
#include "models/train/trainer.h"

namespace graft {

class TrunkTuning;

struct JobOptions {
  DataOptions data;  ///< Its seed and threads are the graph's.
  /// The data give the input and output sizes and, if no kind is named, choose its `default_family`. Other
  /// settings that are left out are those of `init`, or else the family's defaults.
  ModelSettings model;
  Recipe recipe;
  GraphOptions graph;

  bool shuffle = true;  ///< If not, the windows of a text are consecutive too.
  /// Crops or shifts, and mirrors, training images at random. By default only photos, and not with
  /// `head_only`.
  std::optional<bool> augment;

  /// Weights to start from: anything that `open_model_file` reads. A model with a trunk gets a new head if
  /// the data have other classes, or another task.
  std::string init;
  /// Fits the preprocessing anew, and loads only those tensors of `init` that fit. Other models need this for
  /// a new head.
  bool partial_init = false;
  std::vector<std::string> freeze;  ///< Patterns of parameter names.
  /// Freezes the trunk. Without augmentation, its features are then computed once, and without dropout.
  bool head_only = false;
  /// Trains the batch norms of a pretrained trunk on photos. They are otherwise frozen, unless `freeze` says
  /// just what is, or the recipe has SGD or a high rate.
  bool train_norms = false;
  /// A PEFT folder with LoRA adapters for `init`, to go on training. It sets their rank, alpha and layers.
  std::string adapter;

  /// The folder of a run that `fit` is going to resume, if it is known. An older Graft may have begun that
  /// run on a table that today's rules refuse. With this, the job reads the table as the run did.
  std::string run_to_resume;

  /// Whether a `model.dropout` of 0 stands for the dropout in the config.json of `init`, and not for none.
  bool inherit_dropout = true;
};

/// A model of any family, its data and its recipe, set up to train: all that `graft train` does.
///
///     Job job({.data = {.source = "penguins.csv", .target = "species"}});
///     job.fit({.out = "runs/penguins"});
class Job {
 public:
  explicit Job(const JobOptions& options);

  const Model& model() const;
  /// Its notes also tell what a partial start left out.
  const Data& data() const { return data_; }
  /// Enough samples for a step, as it reads them: features, if those are computed once.
  SharedDataset samples_for_a_step() const;
  const Regimen& regimen() const { return regimen_; }
  LossFunction loss() const;
  /// For the user, if the graph's precision gains little in this job, or another would gain much.
  std::vector<std::string> notes_on_precision() const;

  /// The job sets the length, the batches, the order, the validation set, the final check and the metadata.
  /// It refuses to overwrite the run whose checkpoint is its `init`.
  /// To resume a run that an older Graft began in another way, it sets its data and model up anew.
  FitResult fit(FitOptions options = {});

 private:
  void set_up_model(const Graph& graph, const ModelFile& start, const ModelSettings& asked,
                    const std::optional<Preprocessing>& inherited);
  void start_from(TensorFile& file);
  void train_whole(const std::vector<std::string>& tensors) const;
  void set_up_training(bool fine_tunes);
  void describe_run(const Metadata& start);
  SharedDataset to_train_on(SharedDataset samples) const;
  void follow_earlier_run(const std::string& run);

  JobOptions options_;
  Data data_;
  std::unique_ptr<Model> model_;
  bool has_new_head_ = false;
  std::shared_ptr<TrunkTuning> tuning_;
  MoveMark moves_;
  Regimen regimen_;
  Metadata metadata_;
  std::optional<Trainer> trainer_;
};

}  // namespace graft
