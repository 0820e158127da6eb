#pragma once

#include <string>
#include <vector>

#include "framework/io/folder_files.h"
#include "framework/io/json.h"
#include "models/families/folders/model_config.h"
#include "models/families/settings.h"

// The config.json of timm. It names an `architecture`, whose sizes are in timm's code. Its `model_args`
// change those sizes, and its `pretrained_cfg` describes the input.

namespace graft {

/// Whether timm wrote it, and not transformers.
bool is_timm_config(ModelConfig& config);

/// Reads what every architecture has: `input`, `outputs` and `dropout`. Refuses another `global_pool` than
/// this one. The family then reads its own keys as "model_args.NAME".
ModelSettings read_timm_keys(ModelConfig& config, const std::string& pooling);

/// The way back, for an architecture with these `arguments` and so many features.
JsonMembers timm_keys(const ModelSettings& settings, const std::string& architecture, int64_t features,
                      const JsonMembers& arguments);

/// The whole file, from such keys and the names of the classes, if they have any. If the `original` files are
/// timm's, it keeps how they prepare images, and where the model came from.
std::string timm_config_text(JsonMembers keys, const FolderTexts& original,
                             const std::vector<std::string>& labels);

}  // namespace graft
