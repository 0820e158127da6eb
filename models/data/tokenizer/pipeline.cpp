#include "models/data/tokenizer/pipeline.h"

#include <utility>

namespace graft::tokenization {

Pipeline::Pipeline(const JsonNode& file, std::string file_name, std::string file_text)
    : name(std::move(file_name)),
      json(std::move(file_text)),
      normalizer(file.find("normalizer")),
      pre_tokenizer(file.find("pre_tokenizer")),
      vocabulary(file["model"]["vocab"]),
      added_tokens(file.find("added_tokens"), normalizer, vocabulary),
      model(read_word_model(file["model"], vocabulary)),
      post_processor(file.find("post_processor"), vocabulary),
      decoder(file.find("decoder")),
      caches(vocabulary.size()) {
  // Padding and truncation are whatever the file's last user had set, and transformers overrides them too.
  file.allow_only({"version", "padding", "truncation", "added_tokens", "normalizer", "pre_tokenizer", "model",
                   "post_processor", "decoder"});
  const std::optional<JsonNode> version = file.find("version");
  if (version && version->as_string() != "1.0") throw version->unsupported("1.0");

  // Llama 2 and Mistral give their model the whole text as one word. Where no merge can cross, cutting it
  // changes no id, and the words can then be cached and shared among threads.
  if (pre_tokenizer.leaves_bytes_to_spell()) return;
  for (const char* character : {"▁", "\n"}) {
    if (model->allows_cuts_before(character)) pre_tokenizer.start_words_at(character);
  }
}

void Pipeline::split(const Piece& piece, const TakeToken& take_token, const TakePiece& take_word) const {
  const TakePiece pre_tokenize = [&](const Piece& rest) { pre_tokenizer.split(rest, take_word); };
  const auto take_normal = [&](const Piece& normal) {
    added_tokens.in_normalized_text.split(normal, take_token, pre_tokenize);
  };
  added_tokens.in_raw_text.split(piece, take_token,
                                 [&](const Piece& raw) { normalizer.normalize(raw, std::ref(take_normal)); });
}

}  // namespace graft::tokenization
