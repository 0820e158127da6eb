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

  // These are only written. Of a folder that is read, its tensors tell.

  std::vector<std::string> target_modules;
  bool has_transposed_weights = false;
  bool is_language_model = false;
};

/// Throws, naming the key, if one asks for more than plain LoRA.
PeftConfig read_peft_config(std::string_view contents, const std::string& file);

std::string peft_config_text(const PeftConfig& config);

}  // namespace graft
