#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/piece.h"

namespace graft::tokenization {

/// The "Precompiled" normaliser: SentencePiece's rules for replacing characters.
///
/// In the file it is Base64 of: a 32-bit length, that many bytes of a double-array trie of the keys, and the
/// replacements, each ended by a NUL.
class CharacterMap {
 public:
  explicit CharacterMap(const JsonNode& base64);

  void operator()(Rewriter& rewriter) const;

 private:
  /// The replacement of the shortest key that starts these bytes.
  std::optional<std::string_view> look_up(std::string_view bytes) const;
  void replace_grapheme(Rewriter& rewriter, TextRange grapheme) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
  std::array<bool, 128> keeps_ascii_{};
};

}  // namespace graft::tokenization
