#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "models/data/preprocessing.h"

namespace graft {

/// The seconds since 1970 of a date as people write it, with or without a time: "2024-01-31T09:30:00Z",
/// "31.01.24", "Jan 31, 2024 9:30 PM", "20240131" or "2024-01". The clock is read as written, in any zone.
/// `order` settles a date of three numbers that does not start with a year of four digits.
std::optional<int64_t> parse_written_date(std::string_view cell, DateOrder order);

}  // namespace graft
