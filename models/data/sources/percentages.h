#pragma once

#include <string>
#include <vector>

#include <graft/io/metadata.h>
#include <graft/models/data/sources/cells.h>

namespace graft {

/// Notes the columns of numbers that hold percentages, and records which they are if that is not known yet.
/// Throws at one that has gained or lost its percent signs since training, if that puts it on another scale.
void check_percentages(const Table& table, bool has_target, Preprocessing& preprocessing,
                       NumberReader& numbers, std::vector<std::string>& notes);

}  // namespace graft
