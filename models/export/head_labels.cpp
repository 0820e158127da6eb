#include "models/export/head_labels.h"

#include "framework/base/text.h"

namespace graft {

HeadLabels head_labels_of(const Preprocessing& data) {
  HeadLabels labels{.names = data.class_names};
  // Without a target, the head may be a folder's own, whose config.json knows better.
  if (data.target.empty()) return labels;
  if (data.task == Task::regress) return {.names = {data.target}, .problem_type = "regression"};
  labels.problem_type = "single_label_classification";
  while (std::ssize(labels.names) < data.outputs) labels.names.push_back(text(labels.names.size()));
  return labels;
}

}  // namespace graft
