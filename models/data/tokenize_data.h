#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "models/data/open_data.h"

namespace graft {

/// Takes ids in order. A .txt file is one record, and comes in parts.
using TakeTokens = std::function<void(std::span<const int32_t> ids, bool ends_record)>;

/// The ids of each record of a .jsonl file, a table or a .txt file, as training would give them to the model,
/// but uncut. `model` is a checkpoint or a folder, of which only the tokenizer and the chat template are
/// used.
void tokenize_data(const std::string& model, DataOptions options, const TakeTokens& take);

}  // namespace graft
