#include "models/train/trained_model.h"

#include <algorithm>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "framework/tensor/detail/stored_memory.h"
#include "models/data/packed.h"
#include "models/families/load_weights.h"
#include "models/families/model_file.h"
#include "models/families/peft_folder.h"
#include "models/layers/linear.h"
#include "models/train/batched_forward.h"
#include "models/train/model_checks.h"
#include "models/train/packing_choice.h"
#include "models/train/task_loss.h"

namespace graft {
namespace {

// For a model folder. Larger batches take more memory, and are no faster.
constexpr int64_t usual_text_batch = 32;
constexpr int64_t most_tokens_to_evaluate = 4096;

}  // namespace

TrainedModel::TrainedModel(const std::string& path, GraphOptions options, const std::string& adapter)
    : path_(path) {
  ModelFile file = open_model_file(path);
  if (!adapter.empty()) file = with_adapter(std::move(file), adapter);
  const std::optional<Preprocessing> stored = preprocessing_of(file.metadata, path);
  if (is_safetensors_path(path))
    throw file_error(path,
                     "holds weights without their preprocessing; use the checkpoint, or the model folder");
  if (!file.metadata.model.contains("model") || !stored)
    throw file_error(path, "holds none of the ready models; load it in the program that defines its model");
  require_known_family(file.metadata.model.at("model"), path);
  preprocessing_ = *stored;
  metadata_ = file.metadata;
  metadata_.preprocessing = preprocessing_;  // A folder stores none.

  const Graph graph(std::move(options));
  try {
    model_ = make_model(graph.scope(), ModelSettings::from_map(metadata_.model));
  } catch (const Error& fault) {
    throw file_error(path, fault.what());
  }
  for (const Tensor& parameter : graph.parameters()) {
    if (!is_adapter(parameter)) detail::keep_for_inference(parameter);
  }
  load_weights(*model_, *file.tensors);
}

const Model& TrainedModel::model() const {
  moves_.check("a trained model");
  return *model_;
}

Data TrainedModel::open(DataOptions options, Purpose purpose) const {
  options.purpose = purpose;
  options.preprocessing = preprocessing();
  options.model = path_;
  options.threads = model().graph().options().threads;
  Data data = open_data(options);
  check_window(model().settings(), data.preprocessing);
  return data;
}

int64_t TrainedModel::usual_batch(const Dataset& data) const {
  const auto found = metadata_.training.find("batch");
  if (found != metadata_.training.end()) return parse_number<int64_t>(found->second).value_or(1);
  // A language model's logits for one window can take hundreds of megabytes.
  if (preprocessing_.task == Task::next_token) return 1;
  if (!preprocessing_.is_for_text_encoder()) return BatchedForward::usual_batch;
  int64_t longest = 1;
  for (int64_t sample = 0; sample < data.size(); ++sample)
    longest = std::max(longest, data.length_of(sample));
  return std::clamp<int64_t>(most_tokens_to_evaluate / longest, 1, usual_text_batch);
}

Evaluation TrainedModel::evaluate(const Dataset& data, std::optional<int64_t> batch) const {
  const int64_t batch_size = batch.value_or(usual_batch(data));
  const SharedDataset borrowed(SharedDataset(), &data);
  const SharedDataset samples = packed_to_evaluate(model(), borrowed, batch_size);
  Evaluator evaluator(model().graph(), task_loss(model(), preprocessing()), samples->fields());
  const Scores scores = evaluator.run(*samples, batch_size);
  return {.scores = scores,
          .samples = static_cast<int64_t>(evaluator.count()),
          .report = class_report(evaluator.collected(), preprocessing_.class_names)};
}

void TrainedModel::predict(const Dataset& data, const std::function<void(std::span<const float>)>& use,
                           std::optional<int64_t> batch) const {
  const auto forward = [&](const Inputs& in) { return outputs_of(model(), in, Mode::eval); };
  if (!batch && !preprocessing_.is_for_text_encoder()) batch = usual_batch(data);
  BatchedForward(model(), without_packing(data.fields()), forward).run(data, use, {.batch = batch});
}

void save_merged(const Model& model, const std::string& path) {
  model.merge_adapters();
  std::vector<Tensor> tensors = model_tensors(model.graph());
  std::erase_if(tensors, is_adapter);
  save(tensors, path, {.model = model.settings().without_adapters().to_map()});
}

}  // namespace graft
