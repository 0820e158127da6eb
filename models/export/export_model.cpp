#include "models/export/export_model.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "framework/io/save.h"
#include "framework/tensor/open_shape.h"
#include "models/export/fold_scalings.h"
#include "models/export/onnx.h"
#include "models/export/preprocessing_ops.h"
#include "models/families/peft_folder.h"

namespace graft {
namespace {

// A model in a graph of its own that computes the same, and has no adapters.
std::unique_ptr<Model> plain_copy(const Model& model) {
  model.merge_adapters();
  std::unique_ptr<Model> copy = make_model(Graph().scope(), model.settings().without_adapters());
  for (const Tensor& tensor : model_tensors(copy->graph())) {
    const Tensor original = model.graph().find(tensor.name());
    suggest_sizes(tensor, original.sizes());  // A layer may leave its inputs to be inferred.
    std::ranges::copy(original.bytes(), tensor.bytes_to_overwrite().begin());
  }
  return copy;
}

// What a program that runs the ONNX file needs, to fill its input and to read its output.
Settings metadata_of(const Model& model, const Preprocessing& data) {
  Settings metadata = model.settings().to_map();
  const auto list = [&](const std::string& key, const std::vector<std::string>& words) {
    if (!words.empty()) metadata[key] = json_list(words);
  };
  list("class_names", data.class_names);
  list("vocabulary", data.vocabulary);
  std::vector<std::string> names;
  for (const Column& column : data.columns) {
    names.push_back(input_name(column));
    list("categories." + names.back(), column.categories);
  }
  list("columns", names);
  return metadata;
}

}  // namespace

void export_onnx(const TrainedModel& trained, const std::string& path) {
  const Preprocessing& data = trained.preprocessing();
  const std::unique_ptr<Model> model = plain_copy(trained.model());
  const Tensor result = (*model)(preprocessed_input(model->graph(), data), Mode::eval);
  OnnxOutput output{"logits", result};
  if (data.task == Task::regress) output = {"prediction", in_own_units(result, data)};
  export_onnx({output}, path, {.metadata = metadata_of(*model, data)});
}

void export_weights(const TrainedModel& trained, const std::string& path) {
  if (!has_scalings_to_fold(trained.preprocessing())) return save_merged(trained.model(), path);
  const std::unique_ptr<Model> copy = plain_copy(trained.model());
  fold_scalings(*copy, trained.preprocessing());
  save_merged(*copy, path);
}

void export_adapter(const TrainedModel& trained, const std::string& folder) {
  if (trained.metadata().training.contains("partial_init")) {
    throw file_error(folder, "adapters cannot hold what ", option_text("partial_init"),
                     " started afresh; export the whole model");
  }
  save_adapter(trained.model(), folder);
}

}  // namespace graft
