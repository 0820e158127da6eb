#pragma once

#include <cstdint>
#include <string>

#include "models/data/tokenizer/tokenizer.h"

namespace graft::gguf {

/// llama.cpp does not read tokenizer.json. It has tokenizers built in, and a file picks one of them.
struct Scheme {
  /// Where a text gets a space in front.
  enum class Prefix : uint8_t {
    nowhere,
    every_part,       ///< At its start and after each added token. llama.cpp does this or nothing.
    parts_that_lack,  ///< The same, unless there is a space already.
    start,            ///< At its start, unless there is a space already.
  };

  /// Byte-level BPE, which llama.cpp calls "gpt2". Otherwise it is BPE with byte fallback, or "llama".
  bool is_byte_level = false;
  /// For byte-level BPE: llama.cpp's name for the way that a text is cut into words.
  std::string pre_tokenizer;
  /// Whether llama.cpp's pattern knows the case only of ASCII letters, and the model's of all.
  bool guesses_case = false;
  /// Whether the model composes accents first (NFC), which llama.cpp does not.
  bool composes = false;
  Prefix prefix = Prefix::nowhere;
};

/// The scheme that does what the tokenizer's components do. Throws if there is none, and names the component.
Scheme scheme_of(const Tokenizer& tokenizer);

}  // namespace graft::gguf
