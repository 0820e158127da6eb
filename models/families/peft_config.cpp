#include "models/families/peft_config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/families/settings.h"

namespace graft {
namespace {

// Keys that change nothing in what a trained adapter computes, whatever their values.
constexpr auto peft_keys_without_effect = std::to_array<std::string_view>({
    // Where it came from.
    "auto_mapping",
    "base_model_name_or_path",
    "peft_version",
    "revision",
    "task_type",
    // Which layers it is on, and how they store their weights. Its tensors and the model tell both.
    "exclude_modules",
    "fan_in_fan_out",
    "layers_pattern",
    "layers_to_transform",
    "target_modules",
    // How it was trained or started.
    "eva_config",
    "inference_mode",
    "lora_dropout",
    "runtime_config",
    // Details of features that other keys turn on.
    "ensure_weight_tying",
    "megatron_core",
    "qalora_group_size",
});

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_plain_lora(const std::string& key, const std::string& value) {
  if (std::ranges::count(peft_keys_without_effect, key) > 0) return true;
  if (is_among(key, {"r", "lora_alpha", "use_rslora"})) return true;
  if (key == "peft_type") return value == "LORA";
  if (key == "bias") return value == "none";
  // The other starts, such as PiSSA and LoftQ, also change the base model's weights.
  if (key == "init_lora_weights") return is_among(value, {"true", "false", "gaussian", "eva", "orthogonal"});
  // Each further key is a feature, such as DoRA. PEFT writes them all, and each release has more.
  return is_among(value, {"false", "[]", "{}"});
}

}  // namespace

PeftConfig read_peft_config(std::string_view contents, const std::string& file, bool may_hold_head) {
  Settings keys = read_json_object(contents, file);
  if (!keys.contains("peft_type")) throw file_error(file, "has no 'peft_type'");
  if (may_hold_head) keys.erase("modules_to_save");  // The tensors tell which.
  const auto refuse = [&](const std::string& key, std::string_view reason) {
    throw file_error(file, in_quotes(key), " is ", in_quotes(keys.at(key)), ", ", reason);
  };
  const auto require_plain = [&](const std::string& key) {
    if (!is_plain_lora(key, keys.at(key))) refuse(key, "and Graft reads only plain LoRA and rsLoRA");
  };
  require_plain("peft_type");  // First, since another method has other keys.
  for (const auto& [key, value] : keys) require_plain(key);

  keys.insert({{"r", "8"}, {"lora_alpha", "8"}, {"use_rslora", "false"}});  // PEFT's defaults.
  const int64_t rank = parse_number<int64_t>(keys.at("r")).value_or(0);
  if (rank < 1 || rank > ModelSettings::max_size) refuse("r", "which is no rank");
  double alpha = parse_number<double>(keys.at("lora_alpha")).value_or(0);
  if (!std::isfinite(alpha) || alpha <= 0) refuse("lora_alpha", "and must be a number above 0");
  if (!is_among(keys.at("use_rslora"), {"true", "false"})) refuse("use_rslora", "and must be true or false");
  // rsLoRA divides by the rank's root.
  if (keys.at("use_rslora") == "true") alpha *= std::sqrt(static_cast<double>(rank));
  return {.rank = rank, .alpha = alpha, .task_type = keys["task_type"]};
}

// Only keys that every release of PEFT knows.
std::string peft_config_text(const PeftConfig& config) {
  Settings keys{
      {"bias", R"("none")"},
      {"fan_in_fan_out", SettingValue(config.has_transposed_weights).written()},
      {"inference_mode", "true"},
      {"lora_alpha", SettingValue(config.alpha).written()},
      {"lora_dropout", "0.0"},
      {"peft_type", R"("LORA")"},
      {"r", text(config.rank)},
      {"target_modules", json_list(config.target_modules)},
      {"task_type", config.task_type.empty() ? "null" : text('"', config.task_type, '"')},
  };
  if (!config.modules_to_save.empty()) keys["modules_to_save"] = json_list(config.modules_to_save);
  const auto line = [](const auto& key) { return text("  \"", key.first, "\": ", key.second); };
  return text("{\n", join(keys, ",\n", line), "\n}\n");
}

}  // namespace graft
