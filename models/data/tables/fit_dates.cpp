#include "models/data/tables/fit_dates.h"

#include <cmath>
#include <optional>
#include <set>

#include "framework/base/text.h"
#include "models/data/detail/scaling_fitter.h"

namespace graft {
namespace {

// How long a cycle takes to reach its last value. Before that it says no more than the days do, and later
// dates would be new to it.
constexpr double days_to_a_twelfth_month = 334;
constexpr double days_to_a_seventh_day = 6;

/// Months, weekdays and hours have no useful order: December is next to January.
bool is_categorical(DatePart part) {
  return part == DatePart::month || part == DatePart::weekday || part == DatePart::hour;
}

/// Nothing if the part is the same in all of the rows.
std::optional<Column> fit_date_part(const std::string& name, const Dates& dates, DatePart part,
                                    std::span<const int64_t> rows) {
  const std::vector<double> values = dates.part(part);
  ScalingFitter fitter;
  std::set<double> seen;
  for (const int64_t row : rows) {
    if (std::isnan(values[row])) continue;
    fitter.add(values[row]);
    seen.insert(values[row]);
  }
  if (seen.size() < 2) return std::nullopt;

  Column column{.name = name, .date_part = part, .date_order = dates.order};
  if (is_categorical(part)) {
    for (const double value : seen) column.categories.push_back(text(static_cast<int>(value)));
    return column;
  }
  column.scaling = fitter.scaling();
  column.flags_missing = part == DatePart::days && fitter.count() < std::ssize(rows);
  // Every later date is beyond the training data, where a network's slope is an accident.
  column.bounds = Bounds{.lowest = *seen.begin(), .highest = *seen.rbegin()};
  return column;
}

}  // namespace

std::vector<Column> fit_date_parts(const std::string& name, const Dates& dates,
                                   std::span<const int64_t> rows) {
  const std::optional<Column> days = fit_date_part(name, dates, DatePart::days, rows);
  if (!days) return {};

  std::vector<Column> columns{*days};
  const auto add = [&](DatePart part) {
    if (const std::optional<Column> column = fit_date_part(name, dates, part, rows))
      columns.push_back(*column);
  };
  const double span = days->bounds->highest - days->bounds->lowest;
  if (span >= days_to_a_twelfth_month) {
    add(DatePart::month);
    add(DatePart::day);
  }
  if (span >= days_to_a_seventh_day) add(DatePart::weekday);
  add(DatePart::hour);
  return columns;
}

}  // namespace graft
