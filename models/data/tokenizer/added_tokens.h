#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/data/tokenizer/normalizer.h"
#include "models/data/tokenizer/piece.h"
#include "models/data/tokenizer/trie.h"
#include "models/data/tokenizer/vocabulary.h"

namespace graft::tokenization {

/// An added token that was found, with the bytes that spell it.
using TakeToken = std::function<void(int32_t id, const Piece& spelling)>;

/// A token that is cut out of the text before the model sees it, such as <|im_end|> or [MASK].
struct AddedToken {
  std::string spelling;  ///< As it is looked for.
  int32_t id = no_token;
  bool is_special = false;
  bool single_word = false;  ///< It does not count inside a word.
  bool lstrip = false;       ///< It swallows the white space before it.
  bool rstrip = false;       ///< It swallows the white space after it.
};

/// Finds the leftmost and then the longest of some added tokens.
class TokenFinder {
 public:
  explicit TokenFinder(std::vector<AddedToken> tokens = {});

  /// Hands on the tokens and the text between them, in order. A special token counts only where all its
  /// bytes have `template_tag`.
  void split(const Piece& piece, const TakeToken& take_token, const TakePiece& take_text) const;

  size_t longest() const { return longest_; }

 private:
  std::vector<AddedToken> tokens_;
  Trie indices_;
  std::array<bool, 256> starts_a_token_{};
  bool are_all_special_ = true;
  size_t longest_ = 0;
};

struct AddedTokens {
  /// Also enters them in the vocabulary.
  AddedTokens(const std::optional<JsonNode>& list, const Normalizer& normalizer, Vocabulary& vocabulary);

  TokenFinder in_raw_text;
  TokenFinder in_normalized_text;
  std::map<int32_t, std::string> normalized_spellings;  ///< By id. These tokens also decode so.
};

}  // namespace graft::tokenization
