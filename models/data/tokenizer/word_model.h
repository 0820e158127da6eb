#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/tokenizer.h"
#include "models/data/tokenizer/vocabulary.h"

namespace graft::tokenization {

/// So places in a word fit 32 bits, and the work on one fits in memory.
inline constexpr size_t longest_word = size_t{64} << 20;

struct WordToken {
  int32_t id = no_token;
  uint32_t end = 0;  ///< In the word's bytes.
};

/// tokenizer.json's "model": it turns one word into tokens.
class WordModel {
 public:
  virtual ~WordModel() = default;

  virtual TokenizerModel kind() const = 0;

  /// The word is not empty, and `tokens` is.
  virtual void encode(std::string_view word, std::vector<WordToken>& tokens) const = 0;

  virtual std::span<const std::pair<int32_t, int32_t>> merges() const { return {}; }

  /// Whether the ids are sure to stay the same if a word is cut before each run of this character.
  virtual bool allows_cuts_before(std::string_view /*character*/) const { return false; }
};

/// The vocabulary must outlive the model, and already hold the added tokens. It learns here which of its
/// tokens are bytes, and which is the unknown one.
std::unique_ptr<const WordModel> read_word_model(const JsonNode& model, Vocabulary& vocabulary);
std::unique_ptr<const WordModel> read_bpe(const JsonNode& model, Vocabulary& vocabulary);
std::unique_ptr<const WordModel> read_word_piece(const JsonNode& model, Vocabulary& vocabulary);
std::unique_ptr<const WordModel> read_unigram(const JsonNode& model, Vocabulary& vocabulary);

/// A model's "byte_fallback": what it has no token for is spelt as <0xE2><0x82><0xAC>.
class ByteFallback {
 public:
  ByteFallback(const JsonNode& model, Vocabulary& vocabulary);

  /// False if the model has no fallback, or lacks one of the bytes.
  bool can_spell(std::string_view bytes) const;
  int32_t id(char byte) const { return ids_[static_cast<unsigned char>(byte)]; }

 private:
  std::array<int32_t, 256> ids_;
};

}  // namespace graft::tokenization
