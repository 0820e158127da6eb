#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/io/folder_files.h"
#include "framework/io/json.h"
#include "framework/tensor/tensor.h"
#include "models/families/folders/model_config.h"
#include "models/families/settings.h"

namespace graft {

/// What a config.json calls an architecture.
struct ModelType {
  /// Its `model_type`, such as "gpt2".
  std::string name;
  /// The class in transformers that loads an exported folder, such as "GPT2LMHeadModel". If that depends on
  /// the head, `to_config` gives the "architectures" instead.
  std::string architecture;
};

/// How Hugging Face model folders hold the models of a family. Without `model_types`, they do not.
struct FolderFormat {
  std::vector<ModelType> model_types;
  /// A folder of timm has no `model_type`, but an `architecture`, such as "resnet18".
  std::vector<std::string> timm_architectures;

  /// The settings, but for `kind`. A key that it neither reads nor ignores makes the folder be refused.
  std::function<ModelSettings(ModelConfig& config)> from_config;
  /// The way back, from complete settings, with the `model_type`.
  std::function<JsonMembers(const ModelSettings& settings)> to_config;

  /// Adds the settings that other text files than config.json give.
  std::function<void(const FolderListing& folder, ModelSettings& settings)> from_files;
  /// The way back: puts right the `files` that came with the original model, if any did.
  std::function<void(const ModelSettings& settings, FolderTexts& files)> to_files;

  /// The model's name for a stored tensor, or none for one that is known to be unused. Without this function,
  /// names stay as they are. A tensor in a sub-folder comes as "2_Dense/linear.weight".
  std::function<std::optional<std::string>(const std::string& stored, const ModelSettings& settings)>
      tensor_name;
  /// The way back. Without this function, an exported folder has the model's names.
  std::function<std::string(const std::string& name, const ModelSettings& settings)> stored_name;
  /// What an exported folder holds for a tensor. Without this function, it holds the tensor itself.
  std::function<Tensor(const Tensor& tensor, const ModelSettings& settings)> stored_value;
  /// What PEFT calls a linear layer, if transformers renames it as it loads a folder. Without a name,
  /// transformers has no such layer.
  std::function<std::optional<std::string>(const std::string& layer, const ModelSettings& settings)>
      module_name;
  /// The weight that "lm_head.weight" shares unless `untied_head` is set, if the family has such a head.
  std::string tied_embedding;
};

}  // namespace graft
