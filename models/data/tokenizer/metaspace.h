#pragma once

#include <string>

#include "models/data/tokenizer/json_tree.h"

namespace graft::tokenization {

/// The settings of a "Metaspace" step, which pre-tokenizers and decoders spell alike: a visible character
/// stands for the space, and is put before the text too.
struct Metaspace {
  /// Whether a piece gets the character in front: each piece, only the text's first, or none.
  enum class Prepend { always, first, never };

  explicit Metaspace(const JsonNode& step);

  std::string replacement;
  Prepend prepend = Prepend::always;
  bool splits = true;  ///< Whether each of these characters starts a word.
};

}  // namespace graft::tokenization
