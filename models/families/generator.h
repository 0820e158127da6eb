#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "models/families/model.h"

namespace graft {

struct GenerateOptions {
  int64_t tokens = 200;    ///< The most to add.
  double temperature = 1;  ///< Divides the logits. 0 always takes the likeliest token.
  int64_t top_k = 0;       ///< Draws from this many of the likeliest tokens. 0 takes all.
  double top_p = 1;        ///< Draws from the fewest of those that together are this likely.
  /// Above 1, makes the tokens that the sequence already has less likely: it divides their positive logits
  /// and multiplies their negative ones.
  double repetition_penalty = 1;
  uint64_t seed = 0;
  /// Called with each token as soon as it is drawn. Generation stops if it returns false.
  std::function<bool(int32_t token)> on_token;
  /// Generation stops after one of these.
  std::vector<int32_t> end_marks;
  /// How many of the oldest tokens make room when the model's window is full. The others are then read anew.
  int64_t slide = 1;
  /// Skips the tokens with which the last sequence began too. The weights must not have changed since.
  bool reuse_memory = false;
};

/// Continues a sequence with a language model's current weights. Each token costs one step of the model,
/// which remembers the earlier ones as keys and values, or as a recurrent state. When a sequence outgrows the
/// model's `window`, its positions all change, and the window is read anew. For text, see `TextGenerator`.
class Generator {
 public:
  /// Throws unless it is a language model. It keeps the graph alive, and needs the model afterwards only to
  /// make room for the keys and values of more than 512 tokens.
  explicit Generator(const Model& model);

  /// The tokens that follow the prompt, which needs at least one. The same seed gives the same tokens.
  std::vector<int32_t> generate(std::span<const int32_t> prompt, const GenerateOptions& options = {});

  // For other ways of decoding.

  /// Starts a new sequence. Call it after the weights have changed, too.
  void reset();
  /// Appends at least one token, and gives the logits of the next. They are valid until the next call.
  std::span<const float> feed(std::span<const int32_t> tokens);

  std::optional<int64_t> window() const { return window_; }

 private:
  /// The model's compiled step, with a memory of one capacity.
  struct Reader {
    Reader(const LanguageModel& model, int64_t capacity);

    Scope scope;
    SequenceMemory memory;
    Tensor piece;
    Tensor logits;
    Routine routine;
  };

  void check_tokens(std::span<const int32_t> tokens) const;
  /// Forgets all but what the prompt begins with, and returns the rest of the prompt.
  std::span<const int32_t> rewind_to_match(std::span<const int32_t> prompt);
  void drop_oldest(int64_t count);
  void make_room(int64_t tokens);
  void read_piece_by_position();
  void read_piece_into_state();

  std::weak_ptr<const LanguageModel> model_;
  int64_t vocabulary_;
  std::optional<int64_t> window_;
  Reader reader_;
  std::vector<int32_t> seen_;  // With a window, only the tokens in it.
  int64_t read_ = 0;           // How many of them are in the memory.
};

}  // namespace graft
