#pragma once

#include <cstdint>
#include <functional>

#include "models/data/dataset.h"
#include "models/train/text_generator.h"

namespace graft {

/// Calls `use` with the greedy answer to each record, in order. The data are text that was opened to predict,
/// and an answer has at most `tokens` tokens.
void answer_each(TextGenerator& generator, const Dataset& prompts, int64_t tokens,
                 const std::function<void(const GeneratedText&)>& use);

}  // namespace graft
