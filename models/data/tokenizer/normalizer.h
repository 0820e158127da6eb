#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/piece.h"

namespace graft::tokenization {

/// Rewrites text before it is cut into words: lower case, composed accents and the like.
class Normalizer {
 public:
  explicit Normalizer(const std::optional<JsonNode>& component);

  /// Calls `take` once, unless nothing is left of the text.
  void normalize(const Piece& piece, const TakePiece& take) const;

  /// See `Pattern::is_local`.
  bool is_local() const { return is_local_; }

 private:
  void add_step(const JsonNode& step);
  void add_bert_steps(const JsonNode& step);

  std::vector<std::function<void(Rewriter&)>> steps_;
  bool is_local_ = true;
};

}  // namespace graft::tokenization
