#pragma once

#include <string>

#include "models/families/folders/model_config.h"

// "hidden_act" in a config.json of transformers.

namespace graft {

/// As one of `activation_names`, and "gelu" if it is left out. Refuses what Graft does not have.
std::string activation_in(ModelConfig& config, const std::string& key = "hidden_act");

/// The way back.
std::string hidden_act_for(const std::string& activation);

}  // namespace graft
