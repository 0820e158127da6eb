#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "framework/io/table.h"
#include "models/data/preprocessing.h"

namespace graft {

/// Whether nine in ten of the column's values are dates. Then the others are mistakes. Numbers such as
/// 20240131 are dates only if all of them can be.
bool holds_dates(const TableColumn& column);

/// A column of dates, as read.
struct Dates {
  std::vector<std::optional<int64_t>> seconds;  ///< Since 1970, for each row that has a date.
  std::optional<DateOrder> order;               ///< If it made a difference.

  /// NaN where the date is missing.
  std::vector<double> part(DatePart part) const;
};

/// Without a `given` order, "01/02/2024" is read in the `trained` order of a model, which the column must not
/// contradict. Without either, it is read in the only order that fits the whole column. Throws if there are
/// several, and at a cell that is no date.
Dates read_dates(const Table& table, const TableColumn& column, std::optional<DateOrder> given,
                 std::optional<DateOrder> trained = {});

}  // namespace graft
