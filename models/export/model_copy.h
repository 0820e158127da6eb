#pragma once

#include <memory>

#include "models/families/model.h"

// Copies of a model, each in a graph of its own, for an export to change.

namespace graft {

std::unique_ptr<Model> copy_of(const Model& model);

/// It computes the same, and has no adapters. Those of the model itself are merged first.
std::unique_ptr<Model> plain_copy(const Model& model);

}  // namespace graft
