#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "models/data/dataset.h"
#include "models/data/encoder_texts/packed_texts.h"
#include "models/data/preprocessing.h"
#include "models/data/tokenizer/tokenizer.h"

namespace graft {

/// Turns texts into the tokens that an encoder is given: with its special tokens, and cut to its length. Any
/// number of threads may use one at once.
class TextReader {
 public:
  /// Throws unless the preprocessing is a text encoder's. Errors call the model `name`. `threads` is as in
  /// `GraphOptions`.
  TextReader(const Preprocessing& model, const std::string& name, int threads = 1);

  // `seconds` is empty, or makes a pair of each text.

  PackedTexts pack(std::span<const std::string_view> texts,
                   std::span<const std::string_view> seconds = {}) const;

  /// To predict or embed, with the fields "x", "mask" and "types".
  SharedDataset dataset(std::span<const std::string_view> texts,
                        std::span<const std::string_view> seconds = {}) const;

 private:
  std::string name_;
  Tokenizer tokenizer_;
  int64_t vocabulary_;
  bool asks_to_cut_starts_;
  int64_t limit_;
  int threads_;
};

}  // namespace graft
