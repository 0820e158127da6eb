#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "framework/tensor/graph.h"
#include "models/families/generate_options.h"

namespace graft {

/// Chooses tokens by their logits. The penalty, the temperature, `top_k` and `top_p` apply in that order, as
/// in transformers.
class TokenDrawer {
 public:
  TokenDrawer(const Scope& scope, int64_t vocabulary);

  /// The token to follow `sequence`. The same seed and `number` give the same token.
  int32_t draw(std::span<const float> logits, std::span<const int32_t> sequence,
               const GenerateOptions& options, size_t number);

 private:
  /// The probability of all likelier tokens, and of the lower ones that are just as likely. It is vector
  /// code.
  double share_before(int32_t token, std::span<const float> logits, double temperature);

  Tensor logits_;
  Tensor token_;
  Tensor temperature_;
  Tensor share_;
  Routine add_up_;
};

}  // namespace graft
