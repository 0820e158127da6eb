#include "models/export/export_model.h"

#include <memory>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/export/fold_scalings.h"
#include "models/export/head_labels.h"
#include "models/export/image_settings.h"
#include "models/export/model_copy.h"
#include "models/export/onnx.h"
#include "models/export/preprocessing_ops.h"
#include "models/families/family.h"
#include "models/families/peft_folder.h"
#include "models/families/text_encoder.h"
#include "models/train/resume.h"

namespace graft {
namespace {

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
  if (data.images) metadata["preprocessor_config"] = image_processor_text(*data.images);
  return metadata;
}

// With the names that tokenizers give them. An input that the model does not read is left out of the file.
TextInputs text_inputs(const Graph& graph) {
  const Shape shape{.batch = {Graph::size("n"), Graph::size("length")}};
  return {.ids = graph.labels("input_ids", shape),
          .mask = graph.labels("attention_mask", shape),
          .types = graph.labels("token_type_ids", shape)};
}

Tensor result_to_export(const Model& model, const Preprocessing& data) {
  if (model.settings().family().takes != SampleKind::texts)
    return model(preprocessed_input(model.graph(), data), Mode::eval);
  return as_text_encoder(model)(text_inputs(model.graph()), Mode::eval);
}

}  // namespace

void export_onnx(const TrainedModel& trained, const std::string& path) {
  const Preprocessing& data = trained.preprocessing();
  const std::unique_ptr<Model> model = plain_copy(trained.model());
  const Tensor result = result_to_export(*model, data);
  OnnxOutput output{model->settings().outputs == 0 ? "embedding" : "logits", result};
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
  if (had_partial_start(trained.metadata())) {
    throw file_error(folder, "adapters cannot hold what ", option_text("partial_init"),
                     " started afresh; export the whole model");
  }
  const Preprocessing& data = trained.preprocessing();
  const Model& model = trained.model();
  if (!model.has_trunk() || !has_scalings_to_fold(data))
    return save_adapter(model, folder, head_labels_of(data));
  require_savable_adapters(model, folder);
  const std::unique_ptr<Model> copy = copy_of(model);
  fold_scalings(*copy, data);
  save_adapter(*copy, folder, head_labels_of(data));
}

}  // namespace graft
