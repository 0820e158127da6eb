#include "models/data/tokenizer/added_tokens.h"

#include <algorithm>
#include <utility>

#include "models/data/tokenizer/character_classes.h"

namespace graft::tokenization {
namespace {

bool is_from_template(const Piece& piece, TextRange range) {
  for (size_t at = range.begin; at < range.end; ++at) {
    if (!piece.has_tag(at, template_tag)) return false;
  }
  return true;
}

bool touches_a_word(std::string_view valid, TextRange range) {
  if (range.begin > 0 && is_word_character(character_before(valid, range.begin).code)) return true;
  return range.end < valid.size() && is_word_character(character_at(valid, range.end).code);
}

}  // namespace

TokenFinder::TokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Trie::Key> keys;
  for (const AddedToken& token : tokens_) {
    keys.push_back({.bytes = token.spelling, .value = static_cast<int32_t>(keys.size())});
    starts_a_token_[static_cast<unsigned char>(token.spelling.front())] = true;
    are_all_special_ = are_all_special_ && token.is_special;
    longest_ = std::max(longest_, token.spelling.size());
  }
  indices_ = Trie(std::move(keys));
}

void TokenFinder::split(const Piece& piece, const TakeToken& take_token, const TakePiece& take_text) const {
  const std::string_view bytes = piece.text;
  const bool none_can_count = are_all_special_ && piece.tags == nullptr;
  size_t done = 0;
  for (size_t at = 0; at < bytes.size() && !none_can_count;) {
    const bool may_match = starts_a_token_[static_cast<unsigned char>(bytes[at])];
    const Trie::Match match = may_match ? indices_.longest_prefix(bytes.substr(at)) : Trie::Match{};
    if (match.length == 0) {
      ++at;
      continue;
    }
    const AddedToken& token = tokens_[match.value];
    const TextRange found{.begin = at, .end = at + match.length};
    at = found.end;
    if (token.is_special && !is_from_template(piece, found)) continue;
    if (token.single_word && touches_a_word(bytes, found)) continue;

    TextRange before{.begin = done, .end = found.begin};
    if (token.lstrip) before.end = done + start_of_trailing_space(piece.part(before).text);
    if (before.begin < before.end) take_text(piece.part(before));
    take_token(token.id, piece.part(found));
    if (token.rstrip) at = end_of_run(bytes, at, is_space);
    done = at;
  }
  if (done < bytes.size()) take_text(piece.part({.begin = done, .end = bytes.size()}));
}

AddedTokens::AddedTokens(const std::optional<JsonNode>& list, const Normalizer& normalizer,
                         Vocabulary& vocabulary) {
  if (!list) return;
  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  for (const JsonNode& node : list->items()) {
    node.allow_only({"id", "content", "special", "single_word", "lstrip", "rstrip", "normalized"});
    const std::string content(node["content"].as_string());
    if (content.empty()) continue;
    const bool is_special = node.flag("special", false);
    AddedToken token{.id = vocabulary.add_token(content, is_special, node),
                     .is_special = is_special,
                     .single_word = node.flag("single_word", false),
                     .lstrip = node.flag("lstrip", false),
                     .rstrip = node.flag("rstrip", false)};
    if (node.flag("normalized", !is_special)) {
      normalizer.normalize({.text = content}, [&](const Piece& normal) {
        token.spelling = normal.text;
        normalized.push_back(token);
        normalized_spellings[token.id] = normal.text;
      });
    } else {
      token.spelling = content;
      raw.push_back(token);
    }
  }
  in_raw_text = TokenFinder(std::move(raw));
  in_normalized_text = TokenFinder(std::move(normalized));
}

}  // namespace graft::tokenization
