#include "models/train/trunk_tuning.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "framework/base/option_text.h"
#include "models/data/subset.h"
#include "models/train/head_start.h"
#include "models/train/job_setup.h"

namespace graft {
namespace {

/// The weights and biases beside running statistics, unless they are frozen.
std::vector<Tensor> trained_batch_norms(const Graph& graph) {
  std::vector<Tensor> found;
  for (const Tensor& parameter : graph.parameters()) {
    const std::string name = parameter.name();
    const std::string layer = name.substr(0, name.rfind('.') + 1);
    if (!parameter.is_frozen() && graph.find(layer + "running_mean")) found.push_back(parameter);
  }
  return found;
}

/// The option for which a trunk's batch norms are trained on photos, in words. Empty if there is none.
std::string cause_to_train_norms(const JobOptions& options) {
  if (options.train_norms) return option_text("train_norms");
  if (!options.freeze.empty()) return "a " + option_text("freeze") + " that leaves them out";
  // These move the weights far. Frozen statistics would then no longer fit the layers before them, and
  // nothing would keep values in range.
  constexpr double highest_gentle_rate = 2e-4;
  if (options.recipe.optimizer == "sgd") return option_text("optimizer", "sgd");
  if (options.recipe.lr.value_or(0) > highest_gentle_rate) return "an " + option_text("lr") + " above 2e-4";
  return "";
}

std::string note_on_trained_norms(const JobOptions& options, bool has_new_head) {
  return text("with ", cause_to_train_norms(options), ", the batch norms are trained too",
              has_new_head ? ", and the new head starts at random, which takes more epochs" : "");
}

bool holds_photos(const Data& data) { return data.uncropped != nullptr; }

}  // namespace

void freeze_for_tuning(const Model& model, const JobOptions& options, const Data& data) {
  if (options.head_only && options.train_norms)
    throw Error(text("give either ", option_text("head_only"), " or ", option_text("train_norms")));
  if (options.head_only) return freeze_trunk(model);
  if (!model.has_trunk() || !holds_photos(data) || !cause_to_train_norms(options).empty()) return;
  for (const Tensor& parameter : trained_batch_norms(model.graph())) parameter.freeze();
}

TrunkTuning::TrunkTuning(const Model& model, const JobOptions& options, Data& data, bool has_new_head)
    : model_(&model),
      on_progress_(options.data.on_progress),
      samples_(data.train),
      train_(data.train),
      valid_(data.valid) {
  const Task task = data.preprocessing.task;
  if (options.init.empty() || !model.has_trunk() || task == Task::embed) return;

  case_.is_frozen = has_frozen_trunk(model);
  if (case_.is_frozen && !augments(options))
    case_.has_ready_features = options.head_only || !trunk_is_random(model, data.train->fields());
  if (case_.has_ready_features) {
    train_ = features_of(data.train);
    if (data.valid) valid_ = features_of(data.valid);
    data.notes.emplace_back("the trunk is frozen, so its features are computed once, before the first step");
  }

  // A head that is fitted to the running statistics would not suit those of a batch.
  const bool is_steady = trained_batch_norms(model.graph()).empty();
  if (!is_steady && holds_photos(data)) data.notes.push_back(note_on_trained_norms(options, has_new_head));
  const bool head_can_be_fitted = task == Task::classify && is_steady && can_fit_head(model);
  const bool is_as_in_training = case_.has_ready_features || !holds_photos(data);
  if (has_new_head && head_can_be_fitted) for_head_ = is_as_in_training ? train_ : data.uncropped;
  if (has_new_head && model.output_layer() != nullptr)
    case_.new_output_weight = model.output_layer()->weight().name();
  case_.starts_well = holds_photos(data) && is_steady && (!has_new_head || for_head_);
}

SharedDataset TrunkTuning::features_of(SharedDataset samples) {
  return feature_sets_.emplace_back(std::make_shared<FeatureSet>(*model_, std::move(samples)));
}

SharedDataset TrunkTuning::first_samples(int64_t count, int64_t batch) const {
  if (!case_.has_ready_features) return train_;
  std::vector<int64_t> first(std::min(count, train_->size()));
  std::iota(first.begin(), first.end(), 0);
  const auto samples = std::make_shared<Subset>(samples_, std::move(first));
  const auto features = std::make_shared<FeatureSet>(*model_, samples);
  features->compute(batch, on_progress_);
  return features;
}

void TrunkTuning::start_head(int64_t batch) const {
  const SharedDataset samples = samples_for_head(*model_, for_head_);
  if (case_.has_ready_features) return fit_head(*model_, *samples);
  FeatureSet features(*model_, samples);
  features.compute(batch, on_progress_);
  fit_head(*model_, features);
}

void TrunkTuning::add_hooks(FitOptions& fit) {
  fit.prepare = [this, batch = fit.batch, then = std::move(fit.prepare)](bool resumes) {
    for (const std::shared_ptr<FeatureSet>& features : feature_sets_) features->compute(batch, on_progress_);
    if (for_head_ && !resumes) start_head(batch);
    for_head_ = nullptr;
    if (then) then(resumes);
  };
  if (!case_.has_ready_features) return;
  fit.on_step = [this, first = std::move(fit.on_step)](const StepReport& step) {
    if (first) first(step);
    if (!has_frozen_trunk(*model_))
      throw Error(
          "the trunk cannot be unfrozen in a job that trains on its features; start another job from this "
          "one's checkpoint");
  };
}

}  // namespace graft
