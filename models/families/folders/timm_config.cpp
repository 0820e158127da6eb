#include "models/families/folders/timm_config.h"

#include "framework/base/text.h"

namespace graft {

bool is_timm_config(ModelConfig& config) {
  return config.word("model_type", "").empty() && !config.word("architecture", "").empty();
}

ModelSettings read_timm_keys(ModelConfig& config, const std::string& pooling) {
  config.unfold("pretrained_cfg");
  config.unfold("model_args");

  ModelSettings s;
  s.input = config.sizes("pretrained_cfg.input_size", {3, 224, 224});
  if (s.input.size() != 3) config.fail("pretrained_cfg.input_size must be [channels, height, width]");
  s.input[0] = config.size("model_args.in_chans", s.input[0]);
  s.dropout = config.number("model_args.drop_rate", 0);
  // Each of these overrides the one before it.
  s.outputs = 1000;
  for (const std::string place : {"pretrained_cfg.", "", "model_args."}) {
    s.outputs = config.size(place + "num_classes", s.outputs, /*least=*/0);
    config.one_of(place + "global_pool", {pooling});
  }
  config.require("pretrained_cfg.label_offset", 0);

  // What timm does not read, the labels, and its own way of training.
  config.ignore({"num_features", "label_names", "label_descriptions", "model_args.drop_path_rate"});
  // clang-format off
  for (const std::string key : {
      // How images are prepared, which is not the model's part.
      "interpolation", "crop_pct", "crop_mode", "mean", "std", "fixed_input_size", "min_input_size",
      "test_input_size", "test_crop_pct",
      // What it says of the model.
      "pool_size", "test_pool_size", "first_conv", "classifier", "label_names", "label_descriptions",
      // Where the model came from.
      "architecture", "tag", "source", "url", "file", "hf_hub_id", "hf_hub_filename", "custom_load", "license",
      "description", "origin_url", "paper_name", "paper_ids", "notes"}) {
    // clang-format on
    config.ignore({"pretrained_cfg." + key});
  }
  return s;
}

JsonMembers timm_keys(const ModelSettings& settings, const std::string& architecture, int64_t features,
                      const JsonMembers& arguments) {
  JsonMembers config = json_members(
      {{"architecture", architecture}, {"num_classes", settings.outputs}, {"num_features", features}});
  if (!arguments.empty()) config["model_args"] = json_file_text(arguments);
  JsonMembers about{{"input_size", json_sizes(settings.input)}};
  if (settings.input[1] != settings.input[2]) about.merge(json_members({{"crop_mode", "squash"}}));
  config["pretrained_cfg"] = json_file_text(about);
  return config;
}

std::string timm_config_text(JsonMembers keys, const FolderTexts& original,
                             const std::vector<std::string>& labels) {
  JsonMembers about = read_json_members(keys.at("pretrained_cfg"), config_file);
  if (original.contains(config_file)) {
    ModelConfig before(original.at(config_file), config_file);
    for (const auto& [key, value] : before.object("pretrained_cfg")) about[key] = value;
  }
  // These describe the original's head, or would make timm look for the original's weights.
  for (const char* key :
       {"label_names", "label_descriptions", "url", "file", "hf_hub_id", "hf_hub_filename", "custom_load"}) {
    about.erase(key);
  }
  about["num_classes"] = keys.at("num_classes");
  keys["pretrained_cfg"] = json_file_text(about);
  if (!labels.empty()) keys["label_names"] = json_list(labels);
  return json_file_text(keys);
}

}  // namespace graft
