#pragma once

#include <cstdint>

#include "framework/io/table.h"

namespace graft {

enum class ColumnKind : uint8_t { numbers, dates, text };

/// What the column's cells look like. One of numbers or dates may hold mistakes, which reading it reports.
ColumnKind kind_of(const TableColumn& column);

/// Whether every cell is a number or missing.
bool holds_only_numbers(const TableColumn& column);

/// Whether at least half of the column's values are numbers.
bool is_numeric(const TableColumn& column);

}  // namespace graft
