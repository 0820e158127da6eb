#include "models/data/folder_preprocessing.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/base/text.h"
#include "framework/io/folder_files.h"
#include "framework/io/json.h"
#include "models/data/images/image_config.h"
#include "models/families/folders/labels.h"
#include "models/families/settings.h"

namespace graft {
namespace {

/// Empty if the folder lacks that JSON file.
Settings keys_of_file(const FolderTexts& files, const std::string& name, const std::string& folder) {
  if (!files.contains(name)) return {};
  return read_json_object(files.at(name), folder + '/' + name);
}

std::vector<std::string> labels_in(ModelConfig config, int64_t classes) {
  std::vector<std::string> labels = label_names(config);
  if (!labels.empty() && std::ssize(labels) != classes)
    config.fail(text("has ", labels.size(), " labels, and the model has ", classes, " classes"));
  return labels;
}

// As in transformers, a single output is a value.
Task task_of_head(const Settings& config, int64_t outputs) {
  if (outputs == 0) return Task::embed;
  const auto problem = config.find("problem_type");
  const bool says_regression = problem != config.end() && problem->second == "regression";
  return outputs == 1 || says_regression ? Task::regress : Task::classify;
}

// The first of these files that states a length is believed, if the model has so many positions.
int64_t longest_text(const FolderTexts& files, int64_t positions, const std::string& folder) {
  for (const auto& [file, key] : {std::pair{"sentence_bert_config.json", "max_seq_length"},
                                  std::pair{"tokenizer_config.json", "model_max_length"}}) {
    // transformers writes 1e30 for no limit.
    const std::optional<double> stated = parse_number<double>(keys_of_file(files, file, folder)[key]);
    if (stated && *stated >= 1)
      return static_cast<int64_t>(std::min(*stated, static_cast<double>(positions)));
  }
  return positions;
}

// The config.json of a model whose head came with its adapters, and has these labels.
std::string with_labels(const std::string& labels, const std::string& config, const std::string& folder) {
  JsonMembers keys = read_json_members(config, folder);
  for (const char* key : {"id2label", "label2id", "num_labels", "label_names", "problem_type"})
    keys.erase(key);
  keys.merge(read_json_members(labels, "the labels of the adapters"));
  return json_file_text(keys);
}

}  // namespace

Preprocessing folder_preprocessing(const Settings& model, const std::string& folder) {
  const ModelSettings settings = ModelSettings::from_map(model);
  Preprocessing data{.outputs = settings.outputs, .files = read_folder_texts(folder)};
  if (settings.is_language_model()) {
    // A model may have 100,000 positions, and a window of them all would not fit in memory.
    constexpr int64_t longest_usual_context = 1024;
    data.task = Task::next_token;
    data.input_dims = {std::min(settings.context, longest_usual_context)};
    return data;
  }

  if (model.contains(adapted_head_key)) {
    data.files[config_file] = with_labels(model.at(adapted_head_key), data.files[config_file], folder);
  }
  const Settings config = keys_of_file(data.files, config_file, folder);
  data.task = task_of_head(config, settings.outputs);
  if (data.task == Task::classify)
    data.class_names = labels_in({data.files[config_file], folder + '/' + config_file}, settings.outputs);

  const bool reads_texts = settings.context != 0;
  data.input_dims = settings.input;
  if (reads_texts) data.input_dims = {longest_text(data.files, settings.context, folder)};
  // A model of other channels than a photo's, such as one of grey digits, still takes arrays.
  const bool takes_photos = settings.input.size() == 3 && settings.input[0] == Image::channels;
  if (takes_photos) data.images = image_steps_of(data.files, folder);
  if (data.images) data.input_dims = data.images->dims();
  return data;
}

}  // namespace graft
