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
  const JsonMembers keys = config.unread();
  const bool are_timms = keys.contains("label_names") && !keys.contains("id2label");
  const char* const key = are_timms ? "label_names" : "id2label";

  std::vector<std::string> names;
  const auto add = [&](const std::string& json) { names.push_back(json_word(json).value_or(json)); };
  if (const auto items = are_timms ? json_items(keys.at(key)) : std::nullopt) {
    std::ranges::for_each(*items, add);
    return names;
  }
  const JsonMembers by_id = config.object(key);
  while (names.size() < by_id.size()) {
    const auto label = by_id.find(text(names.size()));
    if (label == by_id.end()) config.fail(text(key, " has no label for ", names.size()));
    add(label->second);
  }
  return names;
}

JsonMembers label_keys(const HeadLabels& labels, int64_t outputs) {
  const bool are_named = std::ssize(labels.names) == outputs;
  JsonObject by_id;
  JsonObject by_name;
  for (int64_t id = 0; id < outputs; ++id) {
    const std::string name = are_named ? labels.names[id] : text("LABEL_", id);
    by_id.emplace_back(text(id), name);
    by_name.emplace_back(name, id);
  }
  JsonMembers keys{{"id2label", json_file_text(json_members(by_id))},
                   {"label2id", json_file_text(json_members(by_name))}};
  if (!labels.problem_type.empty()) keys.merge(json_members({{"problem_type", labels.problem_type}}));
  return keys;
}

}  // namespace graft
