#pragma once

#include <string>

#include "models/families/folders/labels.h"
#include "models/families/model.h"
#include "models/families/model_file.h"

// LoRA adapters as Hugging Face's PEFT saves them: a folder with adapter_config.json and
// adapter_model.safetensors.

namespace graft {

/// The base model with the folder's adapters: their tensors beside its own, and their rank, alpha and layers
/// among its settings. A head in the folder takes the place of the base's. Throws if the folder holds more
/// than plain LoRA, or was made for another model.
ModelFile with_adapter(ModelFile base, const std::string& folder);

/// Whether the folder also holds a tokenizer or a chat template, which `with_adapter` does not use.
bool has_unused_tokenizer(const std::string& folder);

/// Throws if the model has no adapters, if they were merged, or if it has state that training changes too,
/// such as running statistics.
void require_savable_adapters(const Model& model, const std::string& folder);

/// Writes the model's adapters, and any head on its trunk with these labels. It makes the folder if need be.
void save_adapter(const Model& model, const std::string& folder, const HeadLabels& labels = {});

}  // namespace graft
