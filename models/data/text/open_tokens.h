#pragma once

#include "framework/io/array.h"
#include "models/data/open_data.h"

namespace graft {

/// Cuts a 1-D array of token ids into windows. For training, its tail is held out.
Data open_tokens(const Array& tokens, const DataOptions& options);

}  // namespace graft
