#pragma once

#include <span>
#include <string>

#include "models/data/preprocessing.h"

// Predictions as CSV, in the user's own labels and units. Text stays text in a spreadsheet.

namespace graft {

/// The header line. A classifier has the columns "prediction" and "probability"; a regression has
/// "prediction", or "prediction_1" and so on. Throws for a model of the next token.
std::string prediction_header(const Preprocessing& preprocessing);

/// One line for each sample. `outputs` holds the model's logits or values, a sample after another.
/// Throws if one is not finite.
std::string prediction_rows(const Preprocessing& preprocessing, std::span<const float> outputs);

}  // namespace graft
