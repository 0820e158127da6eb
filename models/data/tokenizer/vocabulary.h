#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/tokenizer.h"

namespace graft::tokenization {

inline constexpr int32_t no_token = -1;

/// Every token by its id and by its spelling: the model's own, and the added ones.
class Vocabulary {
 public:
  struct Entry {
    double score = 0;
    uint32_t start = 0;  ///< Of the spelling, in `spellings_`.
    uint32_t size = 0;
    TokenKind kind = TokenKind::unused;
    bool is_special = false;  ///< The unknown token usually is, too.
    /// Whether the model makes it from text. Many a model lists its special tokens among its own, but they
    /// must not come from a user's text. One that is a single character is the only way to spell itself.
    bool is_spellable = false;
  };

  /// From a model's "vocab": an object of ids, or Unigram's list of tokens with their scores.
  explicit Vocabulary(const JsonNode& vocab);

  /// Gives the id, by the rule of the `tokenizers` package: the model's if it has the token, or else the
  /// next. `place` is for errors.
  int32_t add_token(std::string_view token, bool is_special, const JsonNode& place);

  void set_kind(int32_t id, TokenKind kind) { entries_[id].kind = kind; }

  int32_t size() const { return static_cast<int32_t>(entries_.size()); }
  bool has(int32_t id) const { return id >= 0 && id < size() && entries_[id].kind != TokenKind::unused; }
  const Entry& entry(int32_t id) const { return entries_[id]; }
  std::string_view token(int32_t id) const {
    return {spellings_.data() + entries_[id].start, entries_[id].size};
  }

  /// These two give `no_token` if there is none.
  int32_t find(std::string_view token) const { return slots_[slot_of(token)]; }
  int32_t find_spellable(std::string_view token) const;

  /// Throws, naming the place, if there is none.
  int32_t require(std::string_view token, const JsonNode& place) const;

 private:
  size_t slot_of(std::string_view token) const;
  void insert(std::string_view token, int32_t id, const JsonNode& place);
  void rehash(size_t tokens);

  std::vector<Entry> entries_;
  std::string spellings_;
  std::vector<int32_t> slots_;  ///< Ids, in a hash table with linear probing that is at most half full.
  int32_t count_ = 0;           ///< Less than `size()` if the ids have gaps.
};

}  // namespace graft::tokenization
