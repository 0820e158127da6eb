#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/data/tokenizer/pipeline.h"

namespace graft::tokenization {

/// One thread's work of turning pieces into ids, with a cache that it borrows from the pipeline.
class Encoder {
 public:
  explicit Encoder(const Pipeline& pipeline) : pipeline_(pipeline), cache_(pipeline.caches.take()) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { pipeline_.caches.give_back(std::move(cache_)); }

  void append_ids(const Piece& piece, std::vector<int32_t>& ids);

  /// The piece has tags.
  EncodedChat encode_tagged(const Piece& piece);

 private:
  void append_word(const Piece& word, std::vector<int32_t>& ids);
  void append_partly_marked_word(const Piece& word, EncodedChat& chat);
  /// Fills `tokens_`. Gives the word as the model saw it, which may lie in the rewriter.
  Piece run_model(Rewriter& word);

  const Pipeline& pipeline_;
  std::unique_ptr<WordCache> cache_;
  std::vector<WordToken> tokens_;
};

}  // namespace graft::tokenization
