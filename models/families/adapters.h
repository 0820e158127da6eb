#pragma once

#include <string>
#include <vector>

#include "models/families/model.h"

// Which of a model's linear layers get LoRA adapters. No family has code for this.

namespace graft {

/// Whether a glob of `lora_on` matches the layer's name or its weight's, whole or from any dot on. So
/// "q_proj",
/// "*.q_proj" and "*.q_proj.weight" all match "model.layers.0.self_attn.q_proj".
bool matches_layer(const std::string& glob, const std::string& layer);

/// The layers that `lora_on` matches. Without it, all but the head, unless that is the only one. A head on
/// a trunk is trained whole instead. Throws if a glob matches nothing, and lists the layers.
std::vector<Linear> layers_to_adapt(const Model& model);

/// "blocks.*.up" for "blocks.12.up".
std::string in_any_block(const std::string& layer);

}  // namespace graft
