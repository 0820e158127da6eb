// WordPiece takes the longest token that fits, again and again: "unaffable" => "un ##aff ##able". A word
// that cannot be spelt to its end is unknown as a whole.
#include "models/data/tokenizer/trie.h"
#include "models/data/tokenizer/utf8.h"
#include "models/data/tokenizer/word_model.h"

namespace graft::tokenization {
namespace {

class WordPiece : public WordModel {
 public:
  WordPiece(const JsonNode& model, Vocabulary& vocabulary)
      : first_tokens_(trie_of_tokens(vocabulary)),
        later_tokens_(trie_of_tokens(vocabulary, model["continuing_subword_prefix"].as_string())),
        unknown_(vocabulary.require(model["unk_token"].as_string(), model["unk_token"])),
        most_characters_(model["max_input_chars_per_word"].as_count()) {
    vocabulary.set_kind(unknown_, TokenKind::unknown);
  }

  TokenizerModel kind() const override { return TokenizerModel::word_piece; }

  void encode(std::string_view word, std::vector<WordToken>& tokens) const override {
    if (count_characters(word) > most_characters_ || !spell(word, tokens))
      tokens = {{.id = unknown_, .end = static_cast<uint32_t>(word.size())}};
  }

 private:
  bool spell(std::string_view word, std::vector<WordToken>& tokens) const {
    for (size_t at = 0; at < word.size();) {
      const Trie& choices = at == 0 ? first_tokens_ : later_tokens_;
      const Trie::Match match = choices.longest_prefix(word.substr(at));
      if (match.length == 0) return false;
      at += match.length;
      tokens.push_back({.id = match.value, .end = static_cast<uint32_t>(at)});
    }
    return true;
  }

  Trie first_tokens_;
  Trie later_tokens_;
  int32_t unknown_;
  size_t most_characters_;
};

}  // namespace

std::unique_ptr<const WordModel> read_word_piece(const JsonNode& model, Vocabulary& vocabulary) {
  model.allow_only({"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  return std::make_unique<WordPiece>(model, vocabulary);
}

}  // namespace graft::tokenization
