#pragma once

#include <cstddef>
#include <string_view>

#include "models/data/tokenizer/pipeline.h"

// A long text is encoded in parts, which bounds the memory and gives the threads their shares. The ids must
// be those of the whole. Where a cut is harmless depends on every component: GPT-2 allows "end.|\n\nNext" and
// Llama 3 "end.\n\n|Next", and neither allows the other's. So a place beside white space is put to the test:
// the text around it must give the same words with the cut as without.

namespace graft::tokenization {

/// The end of the part that starts at `begin`: a harmless place some 64 KiB on, or else the end of the text.
/// The text need not be valid UTF-8, and no cut falls inside a character.
size_t end_of_part(const Pipeline& pipeline, std::string_view bytes, size_t begin);

}  // namespace graft::tokenization
