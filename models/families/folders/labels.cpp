#include "models/families/folders/labels.h"

#include <algorithm>

#include "framework/base/text.h"

namespace graft {

int64_t head_size(ModelConfig& config, std::string_view class_ending) {
  const auto is_classifier = [&](const std::string& name) { return name.ends_with(class_ending); };
  if (std::ranges::none_of(config.words("architectures"), is_classifier)) return 0;
  // transformers does not write the labels if they are its usual two.
  constexpr int64_t usual_labels = 2;
  const int64_t named = std::ssize(label_names(config));
  const int64_t count = config.size("num_labels", named > 0 ? named : usual_labels, /*least=*/0);
  if (named > 0 && count != named) config.fail(text("num_labels is ", count, ", and id2label has ", named));
  return count;
}

std::vector<std::string> label_names(ModelConfig& config) {
  const JsonMembers by_id = config.object("id2label");
  std::vector<std::string> names;
  while (names.size() < by_id.size()) {
    const auto label = by_id.find(text(names.size()));
    if (label == by_id.end()) config.fail(text("id2label has no label for ", names.size()));
    names.push_back(json_word(label->second).value_or(label->second));
  }
  return names;
}

JsonMembers label_keys(const std::vector<std::string>& names) {
  JsonObject by_id;
  JsonObject by_name;
  for (const std::string& name : names) {
    by_name.emplace_back(name, std::ssize(by_id));
    by_id.emplace_back(text(by_id.size()), name);
  }
  return {{"id2label", json_text(by_id)}, {"label2id", json_text(by_name)}};
}

}  // namespace graft
