#pragma once

#include "tests/fuzz/targets.h"

namespace graft::test {

/// The input is a tokenizer.json, which then encodes and decodes a fixed text.
FuzzTarget tokenizer_file_target();

/// The input is a text, for a fixed tokenizer of each kind.
FuzzTarget tokenizer_text_target();

}  // namespace graft::test
