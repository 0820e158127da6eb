#pragma once

#include "framework/io/model_file.h"

namespace graft {

/// Reads config.json and model.safetensors as the settings and tensors of the model `gpt`. Throws if the
/// folder holds any other architecture, or a variant of GPT-2 that computes something else. A head that is
/// not the embedding gives the setting `untied_head`.
ModelFile open_gpt2_folder(const std::string& folder);

}  // namespace graft
