#include "models/export/head_labels.h"

#include "framework/base/text.h"
#include "framework/io/folder_files.h"

namespace graft {

HeadLabels head_labels_of(const Preprocessing& data) {
  HeadLabels labels{.names = data.class_names};
  // Without a target, the head may be a folder's own, and then only its config.json names regressed values.
  if (data.target.empty()) {
    if (data.task != Task::regress || !data.files.contains(config_file)) return labels;
    ModelConfig config(data.files.at(config_file), config_file);
    return {.names = label_names(config)};
  }
  if (data.task == Task::regress) return {.names = {data.target}, .problem_type = "regression"};
  labels.problem_type = "single_label_classification";
  while (std::ssize(labels.names) < data.outputs) labels.names.push_back(text(labels.names.size()));
  return labels;
}

}  // namespace graft
