#pragma once

#include <cstdint>
#include <span>

#include "models/families/generator.h"

namespace graft {

/// Chooses the token to follow `sequence` by its logits. The penalty, the temperature, `top_k` and `top_p`
/// apply in that order, as in transformers. The same key gives the same token.
int32_t draw_token(std::span<const float> logits, std::span<const int32_t> sequence,
                   const GenerateOptions& options, uint64_t key);

}  // namespace graft
