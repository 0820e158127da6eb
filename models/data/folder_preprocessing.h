#pragma once

#include <string>

#include "models/data/preprocessing.h"

namespace graft {

/// What the model of a Hugging Face or timm folder reads and predicts. `model` has its settings.
Preprocessing folder_preprocessing(const Settings& model, const std::string& folder);

}  // namespace graft
