#pragma once

#include <optional>
#include <string>

#include "models/families/encoders/bert_family.h"

// The config.json and the tensors' names in the folders of BERT and its relatives.

namespace graft::families {

/// What transformers takes for the keys that are left out.
SettingDefaults bert_defaults(const BertRelative& relative);

ModelSettings bert_from_config(ModelConfig& config, const BertRelative& relative);
JsonMembers bert_to_config(const ModelSettings& settings, const BertRelative& relative);

std::optional<std::string> bert_tensor_name(const std::string& stored, const BertLayout& layout);
std::string bert_stored_name(const std::string& name, const ModelSettings& settings,
                             const BertLayout& layout);

}  // namespace graft::families
