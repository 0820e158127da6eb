#pragma once

#include <string>
#include <vector>

#include "framework/io/table.h"
#include "models/data/open_data.h"

namespace graft {

/// Decides what each column is, and fits its scaling or categories on the rows that the options leave for
/// training. Every row must have a target. What the user should know is added to `notes`.
Preprocessing fit_table(const Table& table, const DataOptions& options, std::vector<std::string>& notes);

}  // namespace graft
