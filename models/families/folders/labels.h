#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/json.h"
#include "models/families/folders/model_config.h"

// The classes in a config.json of transformers.

namespace graft {

/// The size of the folder's head, or 0 unless the name of its class ends so, as in
/// "ForSequenceClassification".
int64_t head_size(ModelConfig& config, std::string_view class_ending);

/// The names in id2label, in the order of the logits. Empty if there are none.
std::vector<std::string> label_names(ModelConfig& config);

/// id2label and label2id.
JsonMembers label_keys(const std::vector<std::string>& names);

}  // namespace graft
