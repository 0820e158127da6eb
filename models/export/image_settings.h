#pragma once

#include <string>

#include "framework/io/folder_files.h"
#include "models/data/images/image_steps.h"

// A model's image steps, in the terms of other libraries.

namespace graft {

/// As a preprocessor_config.json of transformers.
std::string image_processor_text(const ImageSteps& steps);

/// Adds them to the files of a folder, where its library looks for them: timm in config.json, and
/// transformers in a file of their own.
void state_image_steps(const ImageSteps& steps, FolderTexts& files);

}  // namespace graft
