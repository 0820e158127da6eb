#pragma once

#include "framework/tensor/graph.h"
#include "models/data/preprocessing.h"

// A model's preprocessing as tensor operators, so that an exported graph can carry it.
namespace graft {

/// Declares the input "x" for what the user's files hold, and gives what the model was trained to read. For a
/// table, "x" has for each column its number, the index of its category, or NaN if the cell is empty.
Tensor preprocessed_input(const Graph& graph, const Preprocessing& data);

/// From a regression's standardised outputs to the target's own units.
Tensor in_own_units(const Tensor& outputs, const Preprocessing& data);

}  // namespace graft
