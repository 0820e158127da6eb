#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/io/json.h"
#include "models/families/folders/model_config.h"
#include "models/families/settings.h"

namespace graft {

/// What a config.json calls an architecture.
struct ModelType {
  /// Its `model_type`, such as "gpt2".
  std::string name;
  /// The class in transformers that loads an exported folder, such as "GPT2LMHeadModel".
  std::string architecture;
};

/// How Hugging Face model folders hold the models of a family. Without `model_types`, they do not.
struct FolderFormat {
  std::vector<ModelType> model_types;

  /// The settings, but for `kind`. A key that it neither reads nor ignores makes the folder be refused.
  std::function<ModelSettings(ModelConfig& config)> from_config;
  /// The way back, from complete settings, with the `model_type`.
  std::function<JsonMembers(const ModelSettings& settings)> to_config;

  /// The model's name for a stored tensor, or none for one that is known to be unused. Without this function,
  /// names stay as they are. An exported folder has the model's names.
  std::function<std::optional<std::string>(const std::string& stored)> tensor_name;
  /// The weight that "lm_head.weight" shares unless `untied_head` is set, if the family has such a head.
  std::string tied_embedding;
};

}  // namespace graft
