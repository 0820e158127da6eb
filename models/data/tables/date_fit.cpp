#include "models/data/tables/date_fit.h"

#include <cmath>
#include <set>

#include "framework/base/text.h"
#include "models/data/detail/scaling_fitter.h"

namespace graft {

std::vector<Column> fit_date_parts(const std::string& name, const Dates& dates,
                                   std::span<const int64_t> rows) {
  std::vector<Column> columns;
  const auto add = [&](DatePart part, bool as_categories) {
    const std::vector<double> values = dates.part(part);
    ScalingFitter fitter;
    std::set<double> seen;
    for (const int64_t row : rows) {
      if (std::isnan(values[row])) continue;
      fitter.add(values[row]);
      seen.insert(values[row]);
    }
    if (seen.size() < 2) return;
    Column column{.name = name, .date_part = part, .date_order = dates.order};
    if (as_categories) {
      for (const double value : seen) column.categories.push_back(text(static_cast<int>(value)));
    } else {
      column.scaling = fitter.scaling();
      column.flags_missing = part == DatePart::days && fitter.count() < std::ssize(rows);
      // Every later date is beyond the training data, where a network's slope is an accident.
      column.bounds = Bounds{*seen.begin(), *seen.rbegin()};
    }
    columns.push_back(std::move(column));
  };

  add(DatePart::days, /*as_categories=*/false);
  if (columns.empty()) return columns;
  // Until a cycle has gone round, it says no more than the days do, and later dates would be new to it.
  constexpr double days_to_a_twelfth_month = 334;
  constexpr double days_to_a_seventh_day = 6;
  const double span = columns[0].bounds->highest - columns[0].bounds->lowest;
  if (span >= days_to_a_twelfth_month) {
    add(DatePart::month, /*as_categories=*/true);
    add(DatePart::day, /*as_categories=*/false);
  }
  if (span >= days_to_a_seventh_day) add(DatePart::weekday, /*as_categories=*/true);
  add(DatePart::hour, /*as_categories=*/true);
  return columns;
}

}  // namespace graft
