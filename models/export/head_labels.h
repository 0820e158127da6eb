#pragma once

#include "models/data/preprocessing.h"
#include "models/families/folders/labels.h"

namespace graft {

/// What an export says of the head of a model with this preprocessing.
HeadLabels head_labels_of(const Preprocessing& data);

}  // namespace graft
