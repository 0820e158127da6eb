#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The adapter_config.json of a PEFT folder.

namespace graft {

struct PeftConfig {
  int64_t rank = 0;
  double alpha = 0;  ///< The scale is this over the rank.
  /// Such as "CAUSAL_LM". Empty for none.
  std::string task_type;

  // These are only written. Of a folder that is read, its tensors tell.

  std::vector<std::string> target_modules;
  /// The layers that are trained whole.
  std::vector<std::string> modules_to_save;
  bool has_transposed_weights = false;
};

/// Throws, naming the key, if one asks for more than plain LoRA, or for whole layers where
/// there can be no head among them.
PeftConfig read_peft_config(std::string_view contents, const std::string& file, bool may_hold_head = false);

std::string peft_config_text(const PeftConfig& config);

}  // namespace graft
