#pragma once

#include <string>

#include "models/families/model.h"
#include "models/families/model_file.h"

// LoRA adapters as Hugging Face's PEFT saves them: a folder with adapter_config.json and
// adapter_model.safetensors.

namespace graft {

/// The base model with the folder's adapters: their tensors beside its own, and their rank, alpha and layers
/// among its settings. Throws if the folder holds more than plain LoRA, or was made for another model.
ModelFile with_adapter(ModelFile base, const std::string& folder);

/// Writes the model's adapters, and makes the folder if need be. Throws if it has none, if they were
/// merged, or if it has state that training changes too, such as running statistics.
void save_adapter(const Model& model, const std::string& folder);

}  // namespace graft
