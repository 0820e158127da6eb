#pragma once

#include <string>
#include <vector>

#include "framework/io/table.h"
#include "models/data/open_data.h"

// Tables that could be read, but would not give what the user means.

namespace graft {

/// Throws if the last row is a spreadsheet's totals. It would pass for a sample, far from all the others.
void refuse_totals(const Table& table);

/// For training from a model's preprocessing. Its weights were learnt for those columns and that target, so
/// this throws if the options `target`, `ignore` or `categorical` ask for others.
void refuse_contradictions(const Table& table, const DataOptions& options);

/// Throws if two of these names lead to one column. Names match in any letter case, so a file that lacks "mW"
/// would give its "MW" twice.
void refuse_shared_columns(const Table& table, const std::vector<std::string>& names);

}  // namespace graft
