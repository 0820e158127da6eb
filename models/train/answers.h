#pragma once

#include <cstdint>
#include <optional>

#include "models/data/dataset.h"
#include "models/train/text_generator.h"

namespace graft {

/// Calls `use` with the greedy answer to each record, in order. The data are text that was opened to predict,
/// and an answer has at most `tokens` tokens. At most `batch` of them are written at once.
void answer_each(TextGenerator& generator, const Dataset& prompts, int64_t tokens,
                 std::optional<int64_t> batch, const TextGenerator::OnResult& use);

}  // namespace graft
