#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "framework/io/folder_files.h"
#include "models/data/images/image_steps.h"

// A model folder's image steps. transformers keeps them in preprocessor_config.json, and timm in the
// `pretrained_cfg` of config.json.

namespace graft {

/// Nothing if the folder has neither. Throws at a key or a value that Graft does not know. `folder` is for
/// messages.
std::optional<ImageSteps> image_steps_of(const FolderTexts& files, const std::string& folder);

/// The steps for square inputs of another side, which show the same part of a picture. If the files have
/// steps, they are rewritten, so that an exported folder has the new ones.
ImageSteps with_side(ImageSteps steps, int64_t side, FolderTexts& files, const std::string& folder);

/// What timm calls each `ResizeFilter`, by its number.
std::vector<std::string> timm_filter_names();

/// For a model that is trained from scratch.
ImageSteps usual_image_steps(int64_t side);

}  // namespace graft
