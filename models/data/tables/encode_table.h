#pragma once

#include <span>
#include <string>
#include <vector>

#include "framework/io/array.h"
#include "framework/io/table.h"
#include "models/data/open_data.h"
#include "models/data/preprocessing.h"
#include "models/data/tables/number_reader.h"
#include "models/data/tables/sparse_rows.h"

namespace graft {

/// How many inputs the columns become.
int64_t input_width(std::span<const Column> columns);

/// Columns are found by name. A category that the model never saw sets no input, and gets a note. So do
/// missing cells, if the options bring a preprocessing: fitting one has noted them already.
SparseRows encode_inputs(const Table& table, std::span<const Column> columns, const DataOptions& options,
                         NumberReader& numbers, std::vector<std::string>& notes);

/// Class numbers, or scaled values. Every row must have a target.
Array encode_target(const Table& table, const TableColumn& target, const Preprocessing& preprocessing,
                    NumberReader& numbers);

}  // namespace graft
