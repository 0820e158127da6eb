#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/io/table.h"
#include "models/data/open_data.h"

// A column of numbers has one unit, "%" included: in all its cells, in training and ever after. Only a
// currency, and the unit of 0, may be left off.

namespace graft {

/// The unit of the column's numbers, or "". Throws, naming both cells, if it has two.
std::string_view unit_of(const Table& table, const TableColumn& column);

/// Throws at a column whose unit is not that of training, and notes those that hold percentages. Records
/// which these are, if that is not known yet.
void check_units(const Table& table, Purpose purpose, Preprocessing& preprocessing,
                 std::vector<std::string>& notes);

}  // namespace graft
