#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/tokenizer.h"
#include "models/data/tokenizer/vocabulary.h"

namespace graft::tokenization {

/// The special tokens that a model expects around its input: "[CLS] A [SEP]", or "[CLS] A [SEP] B [SEP]".
class PostProcessor {
 public:
  PostProcessor(const std::optional<JsonNode>& component, const Vocabulary& vocabulary);

  /// Around one text.
  std::span<const int32_t> before() const { return before_; }
  std::span<const int32_t> after() const { return after_; }

  EncodedPair join(std::span<const int32_t> first, std::span<const int32_t> second, bool add_tokens) const;

  // For `Tokenizer::encode_to_fit`.
  FittedText fit(std::span<const int32_t> ids, size_t most_tokens) const;
  FittedText fit(std::span<const int32_t> first, std::span<const int32_t> second, size_t most_tokens) const;

 private:
  enum class Source { token, first_text, second_text };

  struct Slot {
    Source source = Source::token;
    int32_t id = no_token;
    int32_t type_id = 0;
  };

  static std::vector<Slot> read_slots(const JsonNode& list, const JsonNode& tokens,
                                      const Vocabulary& vocabulary);
  void read_template(const JsonNode& step, const Vocabulary& vocabulary);
  void read_bert_or_roberta(const JsonNode& step, const Vocabulary& vocabulary);

  std::vector<int32_t> before_;
  std::vector<int32_t> after_;
  std::vector<Slot> pair_ = {{.source = Source::first_text}, {.source = Source::second_text, .type_id = 1}};
};

}  // namespace graft::tokenization
