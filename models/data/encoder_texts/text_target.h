#pragma once

#include <string>

#include "framework/io/array.h"
#include "models/data/encoder_texts/text_table.h"

namespace graft {

/// The class numbers or scaled values in the column `target`, by the rules for tables. Rows without one are
/// left out. `preprocessing` is the model's, and to train on a target that its head does not predict, it gets
/// a new task, classes and scaling.
Array read_text_target(TextTable& texts, const std::string& target, const DataOptions& options,
                       Preprocessing& preprocessing);

/// The share to hold out of so many rows.
double valid_share_of_texts(const DataOptions& options, int64_t rows);

}  // namespace graft
