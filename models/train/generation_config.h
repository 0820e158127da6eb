#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/data/chat/chat_template.h"
#include "models/data/tokenizer/tokenizer.h"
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

/// All tokens that end the model's text: the tokenizer's end mark, the one that closes a turn in the
/// template, and those of the two files. Some may come twice.
std::vector<int32_t> end_marks_of(const std::map<std::string, std::string>& files, const std::string& name,
                                  const Tokenizer& tokenizer,
                                  const std::optional<ChatTemplate>& chat_template);

}  // namespace graft
