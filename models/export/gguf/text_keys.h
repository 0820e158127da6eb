#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "framework/io/gguf.h"

namespace graft::gguf {

/// How llama.cpp is to read and end a model's texts.
struct TextKeys {
  /// All keys that start with "tokenizer.".
  GgufMetadata metadata;
  /// What no key can make it do.
  std::vector<std::string> notes;
};

/// From the text files of a model with so many outputs. Throws if llama.cpp has no such tokenizer.
TextKeys text_keys_of(const std::map<std::string, std::string>& files, int64_t outputs);

}  // namespace graft::gguf
