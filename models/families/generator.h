#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/families/draw_token.h"
#include "models/families/generate_options.h"
#include "models/families/model.h"
#include "models/families/piece_code.h"
#include "models/families/sequence_reader.h"

namespace graft {

/// Continues sequences with a language model's current weights. Each token costs one step of the model,
/// which remembers the earlier ones as keys and values, or as a recurrent state. When a sequence outgrows the
/// model's `window`, its positions all change, and the window is read anew. For text, see `TextGenerator`.
class Generator {
 public:
  /// Throws unless it is a language model. It keeps the graph alive, and needs the model afterwards only to
  /// make room for the keys and values of more than 1,024 tokens, or of a batch.
  explicit Generator(const Model& model);

  /// The tokens that follow the prompt, which needs at least one. The same seed gives the same tokens.
  std::vector<int32_t> generate(std::span<const int32_t> prompt, const GenerateOptions& options = {});

  using OnResult = std::function<void(std::span<const int32_t> tokens)>;
  /// What `generate` gives for each prompt, up to rounding, but sooner: one step of the model serves a batch
  /// of sequences, and one that ends makes room for the next. It takes no `on_token`, but calls `on_result`
  /// with each result as soon as it and all before it are finished.
  std::vector<std::vector<int32_t>> generate_all(std::span<const std::vector<int32_t>> prompts,
                                                 const GenerateOptions& options = {},
                                                 const OnResult& on_result = {});

  // For other ways of decoding.

  /// Starts a new sequence. Call it after the weights have changed, too.
  void reset() { reader_.reset(); }
  /// Appends at least one token, and gives the logits of the next. They are valid until the next call.
  std::span<const float> feed(std::span<const int32_t> tokens);

  std::optional<int64_t> window() const { return reader_.window(); }

 private:
  class BatchWriter;

  void check_tokens(std::span<const int32_t> tokens) const;
  /// Adds to the tokens that were drawn so far, of which the reader has all but the last.
  void write_alone(std::vector<int32_t>& drawn, const GenerateOptions& options);
  /// Null if the prompts are to be continued one after another.
  PieceCode* batch_for(std::span<const std::vector<int32_t>> prompts, const GenerateOptions& options);

  int64_t vocabulary_;
  SequenceReader reader_;
  TokenDrawer drawer_;
  std::optional<PieceCode> batch_;
};

}  // namespace graft
