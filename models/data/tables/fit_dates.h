#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/data/tables/dates.h"

namespace graft {

/// The parts of the dates that these rows can teach a model, each as a column of this name. None if the rows
/// all have the same date.
std::vector<Column> fit_date_parts(const std::string& name, const Dates& dates,
                                   std::span<const int64_t> rows);

}  // namespace graft
