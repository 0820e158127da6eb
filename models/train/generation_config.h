#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "models/families/generator.h"

namespace graft {

/// What a pretrained model's generation_config.json and config.json say about generating.
struct GenerationConfig {
  /// The end marks of both files and the penalty. The temperature, `top_k` and `top_p` only if it `samples`.
  GenerateOptions options;
  bool samples = false;
  std::optional<int32_t> start_mark;
};

/// `files` are as in `Preprocessing::files`, and may lack either file. Errors call the model `name`.
GenerationConfig read_generation_config(const std::map<std::string, std::string>& files,
                                        const std::string& name);

}  // namespace graft
