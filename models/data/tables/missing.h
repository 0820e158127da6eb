#pragma once

#include <set>
#include <string>
#include <string_view>

// The ways in which a cell says that it has no value.

namespace graft {

/// Whether the cell is empty, or says "NA", "null" or the like.
bool is_missing(std::string_view cell);

/// Also "none" and dashes, which among words could be categories.
bool is_missing_number(std::string_view cell);

/// Also pandas' "NaT", and MySQL's date of zeros.
bool is_missing_date(std::string_view cell);

/// "; 'NA' and '?' are read as missing", to end a note. Empty if all of these spellings are blank.
std::string missing_remark(const std::set<std::string>& spellings);

}  // namespace graft
