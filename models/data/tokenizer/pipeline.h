#pragma once

#include <memory>
#include <string>

#include "models/data/tokenizer/added_tokens.h"
#include "models/data/tokenizer/decoder.h"
#include "models/data/tokenizer/normalizer.h"
#include "models/data/tokenizer/post_processor.h"
#include "models/data/tokenizer/pre_tokenizer.h"
#include "models/data/tokenizer/vocabulary.h"
#include "models/data/tokenizer/word_cache.h"
#include "models/data/tokenizer/word_model.h"

namespace graft::tokenization {

/// The components of a tokenizer.json. A text goes through them in this order:
///
///   added tokens are cut out  =>  normaliser  =>  normalised added tokens are cut out
///   =>  pre-tokenizer  =>  model, for each word  =>  post-processor
///
/// Errors say where in the file their cause lies; `Tokenizer` adds the file's name.
struct Pipeline {
  Pipeline(const JsonNode& file, std::string file_name, std::string file_text);

  /// All that comes before the model. Hands on added tokens and words in the text's order.
  void split(const Piece& piece, const TakeToken& take_token, const TakePiece& take_word) const;

  std::string name;
  std::string json;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  Vocabulary vocabulary;
  AddedTokens added_tokens;
  std::unique_ptr<const WordModel> model;
  PostProcessor post_processor;
  Decoder decoder;
  mutable CachePool caches;
};

}  // namespace graft::tokenization
