#include "models/data/tokenizer/word_model.h"

#include <algorithm>

#include "models/data/tokenizer/byte_spelling.h"

namespace graft::tokenization {
namespace {

// Older files name no type.
std::string_view type_of_model(const JsonNode& model) {
  if (const std::optional<JsonNode> type = model.find("type")) return type->as_string();
  if (model.find("merges")) return "BPE";
  if (model.find("max_input_chars_per_word")) return "WordPiece";
  if (model["vocab"].is(JsonNode::Kind::list)) return "Unigram";
  throw model.error("has no type, and is not BPE, Unigram or WordPiece");
}

}  // namespace

std::unique_ptr<const WordModel> read_word_model(const JsonNode& model, Vocabulary& vocabulary) {
  const std::string_view type = type_of_model(model);
  if (type == "BPE") return read_bpe(model, vocabulary);
  if (type == "WordPiece") return read_word_piece(model, vocabulary);
  if (type == "Unigram") return read_unigram(model, vocabulary);
  throw model["type"].unsupported("BPE, Unigram and WordPiece");
}

ByteFallback::ByteFallback(const JsonNode& model, Vocabulary& vocabulary) {
  ids_.fill(no_token);
  if (!model.flag("byte_fallback", false)) return;
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = vocabulary.find(byte_token(byte));
    if (ids_[byte] != no_token) vocabulary.set_kind(ids_[byte], TokenKind::byte);
  }
}

bool ByteFallback::can_spell(std::string_view bytes) const {
  return std::ranges::all_of(bytes, [&](char byte) { return id(byte) != no_token; });
}

}  // namespace graft::tokenization
