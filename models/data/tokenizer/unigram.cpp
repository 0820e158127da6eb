// Unigram spells a word with the tokens whose scores have the highest sum (the Viterbi algorithm).
#include <algorithm>
#include <limits>

#include "framework/io/unicode.h"
#include "models/data/tokenizer/trie.h"
#include "models/data/tokenizer/utf8.h"
#include "models/data/tokenizer/word_model.h"

namespace graft::tokenization {
namespace {

class Unigram : public WordModel {
 public:
  Unigram(const JsonNode& model, Vocabulary& vocabulary)
      : vocabulary_(vocabulary), tokens_(trie_of_tokens(vocabulary)), fallback_(model, vocabulary) {
    const size_t own_tokens = model["vocab"].items().size();
    if (const std::optional<JsonNode> unknown = model.find("unk_id")) {
      unknown_ = unknown->as_count();
      if (static_cast<size_t>(unknown_) >= own_tokens) throw unknown->error("is not in the vocabulary");
      vocabulary.set_kind(unknown_, TokenKind::unknown);
    }
    constexpr double unknown_penalty = 10;  // SentencePiece's.
    for (int32_t id = 0; static_cast<size_t>(id) < own_tokens; ++id)
      unknown_score_ = std::min(unknown_score_, vocabulary.entry(id).score - unknown_penalty);
  }

  TokenizerModel kind() const override { return TokenizerModel::unigram; }

  void encode(std::string_view word, std::vector<WordToken>& tokens) const override {
    const std::vector<Spelling> best = best_spellings(word);
    for (size_t end = word.size(); end > 0;) {  // From the last token to the first.
      size_t start = best[end].last_start;
      if (best[end].last_id == unknown_) {
        while (start > 0 && best[start].last_id == unknown_) start = best[start].last_start;
        add_unknown_backwards(word, {.begin = start, .end = end}, tokens);
      } else {
        tokens.push_back({.id = best[end].last_id, .end = static_cast<uint32_t>(end)});
      }
      end = start;
    }
    std::reverse(tokens.begin(), tokens.end());
  }

 private:
  /// The best way to spell the word up to some byte.
  struct Spelling {
    double score = 0;
    int32_t last_id = no_token;
    uint32_t last_start = 0;
  };

  std::vector<Spelling> best_spellings(std::string_view word) const {
    std::vector<Spelling> best(word.size() + 1);
    for (size_t at = 0; at < word.size();) {
      const auto offer = [&](size_t length, int32_t id, double score) {
        const double total = best[at].score + score;
        Spelling& known = best[at + length];
        if (known.last_id != no_token && total <= known.score) return;
        if (id == no_token)
          throw Error(text("model: the vocabulary lacks ", describe_character(word.substr(at, length)),
                           ", and there is no unk_id"));
        known = {.score = total, .last_id = id, .last_start = static_cast<uint32_t>(at)};
      };
      const size_t length = character_at(word, at).length;
      bool character_has_a_token = false;
      tokens_.for_each_prefix(word.substr(at), [&](Trie::Match match) {
        offer(match.length, match.value, vocabulary_.entry(match.value).score);
        if (match.length == length) character_has_a_token = true;
      });
      if (!character_has_a_token) offer(length, unknown_, unknown_score_);
      at += length;
    }
    return best;
  }

  // A run of unknown characters is one token, unless its bytes have tokens.
  void add_unknown_backwards(std::string_view word, TextRange run, std::vector<WordToken>& tokens) const {
    const std::string_view bytes = word.substr(run.begin, run.end - run.begin);
    if (bytes == vocabulary_.token(unknown_) || !fallback_.can_spell(bytes))
      return tokens.push_back({.id = unknown_, .end = static_cast<uint32_t>(run.end)});
    for (size_t end = run.end; end > run.begin; --end)
      tokens.push_back({.id = fallback_.id(word[end - 1]), .end = static_cast<uint32_t>(end)});
  }

  const Vocabulary& vocabulary_;
  Trie tokens_;
  ByteFallback fallback_;
  int32_t unknown_ = no_token;
  double unknown_score_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::unique_ptr<const WordModel> read_unigram(const JsonNode& model, Vocabulary& vocabulary) {
  model.allow_only({"vocab", "unk_id", "byte_fallback"});
  return std::make_unique<Unigram>(model, vocabulary);
}

}  // namespace graft::tokenization
