#pragma once

#include "models/families/folders/model_config.h"

namespace graft {

/// Deals with the keys that transformers may write into the config.json of any architecture.
void read_common_keys(ModelConfig& config);

}  // namespace graft
