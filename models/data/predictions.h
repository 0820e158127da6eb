#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/data/preprocessing.h"

// Predictions as CSV, in the user's own labels and units. Text stays text in a spreadsheet.

namespace graft {

/// What a model says of one sample.
struct Prediction {
  std::string label;       ///< The likeliest class: its name, or else its number. Empty for a regression.
  double probability = 0;  ///< Of that class.
  /// The probability of each class, or the regressed values in the target's own units.
  std::vector<double> scores;
};

/// Whether a sample may have any number of the labels. Only a folder's own head can be such.
bool is_multi_label(const Preprocessing& preprocessing);

/// From the logits or values of one sample. Throws if one is not finite.
Prediction prediction_of(const Preprocessing& preprocessing, std::span<const float> outputs);

/// The header line. A classifier has the columns "prediction" and "probability"; a regression has
/// "prediction", or "prediction_1" and so on. Throws for any other task.
/// With `with_files`, the column "file" follows.
std::string prediction_header(const Preprocessing& preprocessing, bool with_files = false);

/// One line for each sample. `outputs` holds the model's logits or values, a sample after another.
/// Throws if one is not finite. `files` is empty, or starts with the files of these samples.
std::string prediction_rows(const Preprocessing& preprocessing, std::span<const float> outputs,
                            std::span<const std::string> files = {});

}  // namespace graft
