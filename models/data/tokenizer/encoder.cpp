#include "models/data/tokenizer/encoder.h"

#include <algorithm>

#include "models/data/tokenizer/byte_spelling.h"

namespace graft::tokenization {
namespace {

size_t count_marked(const Piece& piece) {
  size_t count = 0;
  for (size_t at = 0; at < piece.text.size(); ++at) count += piece.has_tag(at, marked_tag) ? 1 : 0;
  return count;
}

}  // namespace

Piece Encoder::run_model(Rewriter& word) {
  if (word.source().size() > longest_word)
    throw Error(text("the text has a word of ", word.source().size(), " bytes, and the limit is ",
                     longest_word >> 20, " MiB"));
  if (pipeline_.pre_tokenizer.leaves_bytes_to_spell()) spell_bytes(word);
  const Piece spelt = word.finish();
  tokens_.clear();
  pipeline_.model->encode(spelt.text, tokens_);
  return spelt;
}

void Encoder::append_word(const Piece& word, std::vector<int32_t>& ids) {
  const bool is_short = word.text.size() <= WordCache::longest;
  const WordCache::Key key = WordCache::key_of(is_short ? word.text : "");
  WordCache::Entry& entry = cache_->place_of(key);
  if (is_short && entry.key == key) {
    for (uint32_t i = 0; i < entry.count; ++i) ids.push_back(entry.ids[i]);
    return;
  }

  Rewriter rewriter({.text = word.text});
  run_model(rewriter);
  for (const WordToken& token : tokens_) ids.push_back(token.id);
  if (!is_short || tokens_.size() > entry.ids.size()) return;
  entry.key = key;
  entry.count = static_cast<uint32_t>(tokens_.size());
  std::copy(ids.end() - entry.count, ids.end(), entry.ids.begin());
}

void Encoder::append_partly_marked_word(const Piece& word, EncodedChat& chat) {
  Rewriter rewriter(word);
  const Piece spelt = run_model(rewriter);
  size_t begin = 0;
  for (const WordToken& token : tokens_) {
    chat.ids.push_back(token.id);
    chat.marked.push_back(count_marked(spelt.part({.begin = begin, .end = token.end})) > 0);
    begin = token.end;
  }
}

void Encoder::append_ids(const Piece& piece, std::vector<int32_t>& ids) {
  const auto take_token = [&](int32_t id, const Piece& /*spelling*/) { ids.push_back(id); };
  const auto take_word = [&](const Piece& word) { append_word(word, ids); };
  pipeline_.split(piece, take_token, take_word);
}

EncodedChat Encoder::encode_tagged(const Piece& piece) {
  EncodedChat chat;
  const auto take_token = [&](int32_t id, const Piece& spelling) {
    chat.ids.push_back(id);
    chat.marked.push_back(count_marked(spelling) > 0);
  };
  const auto take_word = [&](const Piece& word) {
    const size_t marked = count_marked(word);
    if (marked > 0 && marked < word.text.size()) return append_partly_marked_word(word, chat);
    append_word(word, chat.ids);
    chat.marked.resize(chat.ids.size(), marked > 0);
  };
  pipeline_.split(piece, take_token, take_word);
  return chat;
}

}  // namespace graft::tokenization
