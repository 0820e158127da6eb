#pragma once

#include <string>
#include <vector>

#include "framework/io/table.h"
#include "models/data/open_data.h"

namespace graft {

/// Removes the rows that have no value in the target column, with a note. Throws if no row is left.
void drop_rows_without(const TableColumn& target, Table& table, const DataOptions& options,
                       std::vector<std::string>& notes);

}  // namespace graft
