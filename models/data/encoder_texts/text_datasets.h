#pragma once

#include <string>
#include <vector>

#include "models/data/dataset.h"
#include "models/data/encoder_texts/packed_texts.h"

// Data sets for a text encoder, with the fields that open_data.h lists. A batch is padded to the first of a
// few lengths that holds its texts, as each length costs a compile.

namespace graft {

/// "x", "mask" and "types", with this prefix to their names.
std::vector<Field> text_fields(const std::string& prefix = "");

/// `labels` has the field "y", or is null.
SharedDataset text_dataset(PackedTexts texts, SharedDataset labels);

/// Of texts and their matches.
SharedDataset match_dataset(PackedTexts texts, PackedTexts matches);

}  // namespace graft
