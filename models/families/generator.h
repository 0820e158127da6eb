#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/families/model.h"

namespace graft {

struct GenerateOptions {
  int64_t tokens = 200;    ///< How many to add.
  double temperature = 1;  ///< Divides the logits. 0 always takes the likeliest token.
  int64_t top_k = 0;       ///< Draws from this many of the likeliest tokens. 0 takes all.
  uint64_t seed = 0;
  /// Called with each token as soon as it is drawn. Generation stops if it returns false.
  std::function<bool(int32_t token)> on_token;
};

/// Continues a sequence with a language model's current weights. Each token costs one step of the model,
/// which remembers the earlier ones as keys and values, or as a recurrent state. A model with a `window`
/// reads the whole window anew for each token beyond it, as the tokens' positions have then all changed.
class Generator {
 public:
  /// Throws unless it is a language model. It keeps the graph alive, and does not need the model afterwards.
  explicit Generator(const Model& model);

  /// The tokens that follow the prompt, which needs at least one. The same seed gives the same tokens.
  std::vector<int32_t> generate(std::span<const int32_t> prompt, const GenerateOptions& options = {});

  // For other ways of decoding.

  /// Starts a new sequence. Call it after the weights have changed, too.
  void reset();
  /// Appends at least one token, and gives the logits of the next. They are valid until the next call.
  std::span<const float> feed(std::span<const int32_t> tokens);

 private:
  explicit Generator(const LanguageModel& model, const Scope& scope);

  int64_t vocabulary_;
  std::optional<int64_t> window_;
  SequenceMemory memory_;
  Tensor piece_;
  Tensor logits_;
  Routine routine_;
  std::vector<int32_t> seen_;  // The tokens in the window, if there is one.
};

}  // namespace graft
