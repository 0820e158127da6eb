#pragma once

#include <cstdint>

#include "framework/io/gguf.h"
#include "models/data/tokenizer/tokenizer.h"
#include "models/export/gguf/scheme.h"

namespace graft::gguf {

/// The scheme's name, a token with its type for each of the model's outputs, and the merges or scores.
GgufMetadata vocabulary_keys(const Tokenizer& tokenizer, const Scheme& scheme, int64_t outputs);

}  // namespace graft::gguf
