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

/// The names in id2label or in timm's label_names, in the order of the logits. Empty if there are none.
std::vector<std::string> label_names(ModelConfig& config);

/// What a head's outputs mean. A member is empty if that is not known.
struct HeadLabels {
  std::vector<std::string> names;
  /// As transformers has it, such as "regression".
  std::string problem_type;
};

/// id2label, label2id and any problem_type. Outputs without a name get that of transformers, "LABEL_0".
JsonMembers label_keys(const HeadLabels& labels, int64_t outputs);

/// The model's setting under which a head that came with adapters has its `label_keys`, as a JSON object.
constexpr const char* adapted_head_key = "head_labels";

}  // namespace graft
