// Byte-pair encoding. A word starts as its characters. Then, again and again, the two neighbours whose merge
// comes first in the model's list become one token: "l o w" => "lo w" => "low".
#include <algorithm>
#include <bit>
#include <functional>
#include <string>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/tokenizer/utf8.h"
#include "models/data/tokenizer/word_model.h"

namespace graft::tokenization {
namespace {

struct Merge {
  int32_t left = no_token;
  int32_t right = no_token;
  int32_t result = no_token;  ///< `no_token` if the two do not merge.
  uint32_t rank = 0;
};

/// Merges by their pair, in a hash table with linear probing that is at most half full.
class MergeTable {
 public:
  explicit MergeTable(size_t merges = 0) : slots_(std::bit_ceil(2 * merges + 1)) {}

  void set(const Merge& merge) { slots_[slot_of(merge.left, merge.right)] = merge; }
  const Merge& find(int32_t left, int32_t right) const { return slots_[slot_of(left, right)]; }

 private:
  size_t slot_of(int32_t left, int32_t right) const {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const uint64_t pair = static_cast<uint64_t>(left) << 21U ^ static_cast<uint64_t>(right);
    const size_t mask = slots_.size() - 1;
    for (size_t slot = pair * golden_ratio >> 39U;; ++slot) {
      const Merge& merge = slots_[slot & mask];
      if (merge.result == no_token || (merge.left == left && merge.right == right)) return slot & mask;
    }
  }

  std::vector<Merge> slots_;
};

/// Applies the merges to one word in n log n time: the tokens form a linked list, and a heap holds the places
/// where two of them could merge.
class Merger {
 public:
  Merger(const MergeTable& table, std::vector<WordToken>& tokens)
      : table_(table), tokens_(tokens), count_(static_cast<int32_t>(tokens.size())), links_(tokens.size()) {
    heap_.reserve(tokens.size());
    for (int32_t place = 0; place < count_; ++place) {
      links_[place] = {.previous = place - 1, .next = place + 1};
      offer(place);
    }
  }

  void merge_all() {
    while (!heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end(), std::greater());
      const auto rank = static_cast<uint32_t>(heap_.back() >> 32U);
      const auto place = static_cast<int32_t>(heap_.back());
      heap_.pop_back();
      const bool is_still_offered = links_[place].result != no_token && links_[place].rank == rank;
      if (is_still_offered) merge_at(place);
    }
    std::erase_if(tokens_, [](const WordToken& token) { return token.id == no_token; });
  }

 private:
  struct Link {
    int32_t previous = 0;
    int32_t next = 0;
    int32_t result = no_token;  ///< Of merging with the next.
    uint32_t rank = 0;
  };

  void offer(int32_t place) {
    Link& link = links_[place];
    link.result = no_token;
    if (link.next == count_) return;
    const Merge& merge = table_.find(tokens_[place].id, tokens_[link.next].id);
    if (merge.result == no_token) return;
    link.result = merge.result;
    link.rank = merge.rank;
    heap_.push_back(static_cast<uint64_t>(merge.rank) << 32U | static_cast<uint32_t>(place));
    std::push_heap(heap_.begin(), heap_.end(), std::greater());
  }

  void merge_at(int32_t place) {
    Link& link = links_[place];
    const int32_t absorbed = link.next;
    tokens_[place] = {.id = link.result, .end = tokens_[absorbed].end};
    tokens_[absorbed].id = no_token;
    links_[absorbed].result = no_token;
    link.next = links_[absorbed].next;
    if (link.next < count_) links_[link.next].previous = place;
    if (link.previous >= 0) offer(link.previous);
    offer(place);
  }

  const MergeTable& table_;
  std::vector<WordToken>& tokens_;
  int32_t count_;
  std::vector<Link> links_;
  std::vector<uint64_t> heap_;  ///< The rank above the place, so that of equal merges the leftmost is first.
};

// Older files have "l o", and newer ones ["l", "o"].
std::pair<std::string_view, std::string_view> parts_of_merge(const JsonNode& merge) {
  if (!merge.is(JsonNode::Kind::string)) {
    const auto [left, right] = merge.as_pair();
    return {left.as_string(), right.as_string()};
  }
  const std::string_view both = merge.as_string();
  if (std::ranges::count(both, ' ') != 1) throw merge.error("must be two tokens with a space between them");
  const size_t space = both.find(' ');
  return {both.substr(0, space), both.substr(space + 1)};
}

void refuse_other_kinds_of_bpe(const JsonNode& model) {
  model.allow_only({"vocab", "merges", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges", "dropout",
                    "continuing_subword_prefix", "end_of_word_suffix"});
  const std::optional<JsonNode> dropout = model.find("dropout");
  if (dropout && dropout->as_number() != 0) throw dropout->error("is not supported; set it to null");
  for (const std::string_view option : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    const std::optional<JsonNode> affix = model.find(option);
    if (affix && !affix->as_string().empty()) throw affix->error("is not supported in a BPE model");
  }
}

class Bpe : public WordModel {
 public:
  Bpe(const JsonNode& model, Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        fallback_(model, vocabulary),
        fuses_unknown_(model.flag("fuse_unk", false)),
        takes_whole_words_(model.flag("ignore_merges", false)) {
    if (const std::optional<JsonNode> unknown = model.find("unk_token")) {
      unknown_name_ = unknown->as_string();
      unknown_ =
          vocabulary.find(*unknown_name_);  // Byte-level models name one that they neither have nor need.
      if (unknown_ != no_token) vocabulary.set_kind(unknown_, TokenKind::unknown);
    }
    for (size_t code = 0; code < common_characters_.size(); ++code)
      common_characters_[code] = vocabulary.find_spellable(utf8_of(code));
    read_merges(model["merges"].items());
  }

  TokenizerModel kind() const override { return TokenizerModel::bpe; }
  std::span<const std::pair<int32_t, int32_t>> merges() const override { return pairs_; }

  void encode(std::string_view word, std::vector<WordToken>& tokens) const override {
    const int32_t whole = takes_whole_words_ ? vocabulary_.find_spellable(word) : no_token;
    if (whole != no_token) return tokens.push_back({.id = whole, .end = static_cast<uint32_t>(word.size())});
    spell_characters(word, tokens);
    if (tokens.size() > 1) Merger(table_, tokens).merge_all();
  }

  bool allows_cuts_before(std::string_view character) const override {
    // Without an unknown token, a character can vanish, and its neighbours then merge.
    if (takes_whole_words_ || unknown_ == no_token) return false;
    int32_t id = vocabulary_.find_spellable(character);
    if (id == no_token) {
      // An unknown token would be fused across the cut, or follow the byte.
      if (character.size() > 1 || !has_every_byte()) return false;
      id = fallback_.id(character[0]);
    }
    const std::string_view spelling = vocabulary_.token(id);
    return std::ranges::none_of(pairs_, [&](const std::pair<int32_t, int32_t>& pair) {
      return vocabulary_.token(pair.second).starts_with(spelling) &&
             !vocabulary_.token(pair.first).ends_with(spelling);
    });
  }

 private:
  void read_merges(const std::vector<JsonNode>& merges) {
    table_ = MergeTable(merges.size());
    pairs_.reserve(merges.size());
    std::string joined;
    for (const JsonNode& node : merges) {
      const auto [left, right] = parts_of_merge(node);
      joined.assign(left).append(right);
      const Merge merge{.left = vocabulary_.require(left, node),
                        .right = vocabulary_.require(right, node),
                        .result = vocabulary_.require(joined, node),
                        .rank = static_cast<uint32_t>(pairs_.size())};
      pairs_.emplace_back(merge.left, merge.right);
      if (vocabulary_.entry(merge.result).is_spellable) table_.set(merge);
    }
  }

  bool has_every_byte() const {
    for (int byte = 0; byte < 256; ++byte) {
      if (fallback_.id(static_cast<char>(byte)) == no_token) return false;
    }
    return true;
  }

  // A character with no token, no fallback and no unknown token is dropped, as in the `tokenizers` package.
  void spell_characters(std::string_view word, std::vector<WordToken>& tokens) const {
    bool owes_unknown = false;
    const auto add = [&](int32_t id, size_t end) {
      tokens.push_back({.id = id, .end = static_cast<uint32_t>(end)});
    };
    const auto add_unknown = [&](size_t end) {
      if (std::exchange(owes_unknown, false)) add(unknown_, end);
    };
    for (size_t at = 0; at < word.size();) {
      const auto [code, length] = character_at(word, at);
      const std::string_view bytes = word.substr(at, length);
      const int32_t id =
          code < common_characters_.size() ? common_characters_[code] : vocabulary_.find_spellable(bytes);
      if (id != no_token) {
        add_unknown(at);
        add(id, at + length);
      } else if (fallback_.can_spell(bytes)) {
        for (size_t i = 0; i < length; ++i) add(fallback_.id(bytes[i]), at + i + 1);
      } else if (unknown_name_) {
        if (unknown_ == no_token)
          throw Error(text("model: the vocabulary lacks both ", describe_character(bytes),
                           " and the unk_token ", in_quotes(*unknown_name_)));
        if (!fuses_unknown_) add_unknown(at);
        owes_unknown = true;
      }
      at += length;
    }
    add_unknown(word.size());
  }

  const Vocabulary& vocabulary_;
  ByteFallback fallback_;
  bool fuses_unknown_;
  bool takes_whole_words_;
  std::optional<std::string> unknown_name_;
  int32_t unknown_ = no_token;
  std::array<int32_t, 0x180>
      common_characters_{};  ///< Ids by code point, for all that byte-level models use.
  MergeTable table_;
  std::vector<std::pair<int32_t, int32_t>> pairs_;
};

}  // namespace

std::unique_ptr<const WordModel> read_bpe(const JsonNode& model, Vocabulary& vocabulary) {
  refuse_other_kinds_of_bpe(model);
  return std::make_unique<Bpe>(model, vocabulary);
}

}  // namespace graft::tokenization
