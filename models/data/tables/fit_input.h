#pragma once

#include <vector>

#include "models/data/tables/fitting.h"

namespace graft {

/// How a column becomes inputs: one `Column` for numbers or text, and one for each useful part of a date.
/// None, with a note, if a model could learn nothing from it.
std::vector<Column> fit_input(TableFitting& fitting, const TableColumn& column);

}  // namespace graft
