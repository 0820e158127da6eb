#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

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
  /// The most sequences that `generate_all` writes at once. It takes fewer if memory is short.
  int64_t batch = 16;
};

namespace detail {

/// Throws if one is out of range.
void check_options(const GenerateOptions& options);
/// Whether these tokens are as many as were asked for, or close with an end mark.
bool is_finished(std::span<const int32_t> drawn, const GenerateOptions& options);

}  // namespace detail
}  // namespace graft
