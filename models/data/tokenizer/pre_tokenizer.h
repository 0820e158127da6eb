#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/piece.h"

namespace graft::tokenization {

/// Cuts normalised text into words. No token reaches across two words.
class PreTokenizer {
 public:
  explicit PreTokenizer(const std::optional<JsonNode>& component);

  /// The piece must not be empty, and no word is.
  void split(const Piece& piece, const TakePiece& take) const { run(steps_, piece, take); }

  /// Whether the words still need `spell_bytes`. As a last step it is left to the caller, who can skip it for
  /// a word that it has seen before.
  bool leaves_bytes_to_spell() const { return leaves_bytes_to_spell_; }

  /// Adds a last step, in which each run of this character starts a word.
  void start_words_at(std::string character);

  /// See `Pattern::is_local`.
  bool is_local() const { return is_local_; }

 private:
  using Step = std::function<void(const Piece&, const TakePiece&)>;

  static void run(std::span<const Step> steps, const Piece& piece, const TakePiece& take);
  void add_step(const JsonNode& step);
  void add_byte_level_steps(const JsonNode& step);
  void add_metaspace_steps(const JsonNode& step);

  std::vector<Step> steps_;
  bool leaves_bytes_to_spell_ = false;
  bool is_local_ = true;
};

}  // namespace graft::tokenization
