#pragma once

#include <cstdint>
#include <string>

namespace graft {

/// What a Hugging Face config.json says of a GPT-2.
struct Gpt2Config {
  int64_t vocabulary = 0;
  int64_t context = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  bool ties_head = true;
};

/// Each key is honoured, is known to change no logit, or is refused by its name.
Gpt2Config read_gpt2_config(const std::string& path);

}  // namespace graft
