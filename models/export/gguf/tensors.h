#pragma once

#include <vector>

#include "framework/io/gguf.h"
#include "models/families/gguf_layout.h"
#include "models/families/model.h"

namespace graft::gguf {

/// The layout's constants, and the model's parameters but for adapters. These are not copied: their rows are
/// read from the model, which must outlive them. Throws at a parameter for which the layout has no place.
std::vector<GgufTensor> tensors_of(const Model& model, const GgufLayout& layout, GgufType type);

}  // namespace graft::gguf
