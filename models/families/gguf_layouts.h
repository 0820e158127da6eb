#pragma once

#include "models/families/gguf_layout.h"
#include "models/families/settings.h"

// The `Family::gguf` of Graft's own families.
namespace graft::families {

GgufLayout gpt_as_gguf(const ModelSettings& settings);
GgufLayout llama_as_gguf(const ModelSettings& settings);

}  // namespace graft::families
