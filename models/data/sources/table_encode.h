#pragma once

#include <span>
#include <string>
#include <vector>

#include <graft/io/array.h>
#include <graft/io/metadata.h>
#include <graft/io/table.h>
#include <graft/models/data/open_data.h>
#include <graft/models/data/sources/cells.h>
#include <graft/models/data/sources/sparse_rows.h>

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
