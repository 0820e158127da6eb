#include "models/data/text/tokenizer_settings.h"

#include <string_view>
#include <utility>
#include <vector>

#include "framework/base/text.h"
#include "framework/io/json.h"

namespace graft {
namespace {

constexpr const char* tokenizer_settings_file = "tokenizer_config.json";

JsonMembers members_if_there(const FolderTexts& files, const std::string& file, const std::string& name) {
  return files.contains(file) ? read_json_members(files.at(file), text(name, '/', file)) : JsonMembers{};
}

/// Keys of tokenizer_config.json that override those of one step in tokenizer.json.
struct StepOverride {
  std::vector<std::string_view> classes;  ///< How the names of the classes that do this start.
  std::string step;
  std::string step_type;
  std::vector<std::pair<std::string, std::string>> keys;  ///< The config's name, and the step's.
};

std::vector<StepOverride> step_overrides() {
  return {{.classes = {"BertTokenizer", "DistilBertTokenizer"},
           .step = "normalizer",
           .step_type = "BertNormalizer",
           .keys = {{"do_lower_case", "lowercase"},
                    {"strip_accents", "strip_accents"},
                    {"tokenize_chinese_chars", "handle_chinese_chars"}}},
          {.classes = {"RobertaTokenizer"},
           .step = "pre_tokenizer",
           .step_type = "ByteLevel",
           .keys = {{"add_prefix_space", "add_prefix_space"}}}};
}

// A config that names no class is of the model's usual one.
JsonMembers keys_to_override(const StepOverride& rule, const JsonMembers& config) {
  const std::string its_class =
      config.contains("tokenizer_class") ? json_word(config.at("tokenizer_class")).value_or("") : "";
  bool applies = its_class.empty();
  for (const std::string_view start : rule.classes) applies = applies || its_class.starts_with(start);
  JsonMembers keys;
  for (const auto& [in_config, in_step] : rule.keys) {
    if (applies && config.contains(in_config)) keys[in_step] = config.at(in_config);
  }
  return keys;
}

std::string with_override(const std::string& tokenizer, const StepOverride& rule, const JsonMembers& keys,
                          const std::string& path) {
  JsonMembers parts = read_json_members(tokenizer, path);
  if (!parts[rule.step].starts_with('{')) return tokenizer;
  const JsonMembers before = read_json_members(parts[rule.step], path);
  if (!before.contains("type") || json_word(before.at("type")) != rule.step_type) return tokenizer;

  JsonMembers step = before;
  for (const auto& [key, value] : keys) step[key] = value;
  if (step == before) return tokenizer;
  parts[rule.step] = json_file_text(step);
  return json_file_text(parts);
}

std::string lowering_case_first(const std::string& tokenizer, const std::string& path) {
  JsonMembers parts = read_json_members(tokenizer, path);
  std::string& normalizer = parts["normalizer"];
  const std::string own_steps = normalizer.starts_with('{') ? ", " + normalizer : "";
  normalizer = text(R"({"type": "Sequence", "normalizers": [{"type": "Lowercase"})", own_steps, "]}");
  return json_file_text(parts);
}

}  // namespace

std::string configured_tokenizer(const FolderTexts& files, const std::string& name) {
  const std::string path = name + "/tokenizer.json";
  std::string tokenizer = files.at("tokenizer.json");
  const JsonMembers config = members_if_there(files, tokenizer_settings_file, name);
  for (const StepOverride& rule : step_overrides()) {
    const JsonMembers keys = keys_to_override(rule, config);
    if (!keys.empty()) tokenizer = with_override(tokenizer, rule, keys, path);
  }
  const bool lowers_case =
      members_if_there(files, "sentence_bert_config.json", name)["do_lower_case"] == "true";
  return lowers_case ? lowering_case_first(tokenizer, path) : tokenizer;
}

bool asks_to_cut_starts(const FolderTexts& files, const std::string& name) {
  return members_if_there(files, tokenizer_settings_file, name)["truncation_side"] == R"("left")";
}

}  // namespace graft
