#include "models/data/tables/dates.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <string>
#include <string_view>
#include <unordered_map>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/missing.h"
#include "models/data/tables/written_date.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

namespace chrono = std::chrono;

constexpr std::array all_orders{DateOrder::dmy, DateOrder::mdy, DateOrder::ymd};

std::string_view name_of(DateOrder order) {
  return std::array{"dmy", "mdy", "ymd"}.at(static_cast<size_t>(order));
}

bool is_date(std::string_view cell) {
  return std::ranges::any_of(all_orders,
                             [&](DateOrder order) { return parse_written_date(cell, order).has_value(); });
}

/// The whole column, read in one order.
struct Reading {
  Reading(const TableColumn& column, DateOrder order) : dates{.order = order} {
    std::unordered_map<std::string_view, std::optional<int64_t>> parsed;
    for (const std::string& cell : column.cells) {
      const auto [entry, is_new] = parsed.try_emplace(cell);
      std::optional<int64_t>& date = entry->second;
      if (is_new) date = parse_written_date(cell, order);
      const bool is_misfit = is_new && !date && !is_missing_date(cell);
      if (is_misfit && !misfit) misfit = std::ssize(dates.seconds);
      dates.seconds.push_back(date);
    }
  }

  /// The first row that is a date in both, and not the same one.
  std::optional<int64_t> disagreement(const Reading& other) const {
    for (int64_t row = 0; row < std::ssize(dates.seconds); ++row) {
      const auto& mine = dates.seconds[row];
      const auto& theirs = other.dates.seconds[row];
      if (mine && theirs && mine != theirs) return row;
    }
    return std::nullopt;
  }

  /// From the earliest date to the latest.
  int64_t span() const {
    std::vector<int64_t> present;
    for (const std::optional<int64_t>& date : dates.seconds) {
      if (date) present.push_back(*date);
    }
    return present.empty() ? 0 : std::ranges::max(present) - std::ranges::min(present);
  }

  Dates dates;
  std::optional<int64_t> misfit;  ///< The first row that is no date in this order.
};

Error misfit_error(const Table& table, const TableColumn& column, const Reading& reading,
                   std::string_view whose_order) {
  const int64_t row = reading.misfit.value();
  if (!is_date(column.cells[row])) {
    return table.cell_error(
        column, row, "is not a date; correct it, leave it empty, or train with the column as categorical");
  }
  return table.cell_error(column, row,
                          text("is not a date in the order ", name_of(reading.dates.order.value()), ", ",
                               whose_order, "; correct it, or give the right ", option_text("date_order")));
}

/// The readings without a misfit, in the order of `all_orders`. Throws if there is none.
std::vector<Reading> fitting_readings(const Table& table, const TableColumn& column) {
  std::vector<Reading> readings;
  for (const DateOrder order : all_orders) readings.emplace_back(column, order);
  const auto has_misfit = [](const Reading& reading) { return reading.misfit.has_value(); };
  if (std::ranges::all_of(readings, has_misfit)) {
    const Reading& furthest = *std::ranges::max_element(readings, {}, &Reading::misfit);
    throw misfit_error(table, column, furthest, "which the lines above it have");
  }
  std::erase_if(readings, has_misfit);
  return readings;
}

/// Throws if another reading that fits is as likely as the first, and gives other dates.
void refuse_ambiguous_dates(const Table& table, const TableColumn& column,
                            const std::vector<Reading>& readings) {
  const Reading& first = readings.front();
  for (const Reading& other : readings) {
    const std::optional<int64_t> row = first.disagreement(other);
    if (!row) continue;
    // "15/01/24" could be in 2015, but days that are taken for years scatter a column over decades.
    if (other.dates.order == DateOrder::ymd && other.span() >= first.span()) continue;

    const std::string choice = text(option_text("date_order", name_of(first.dates.order.value())), " or ",
                                    name_of(other.dates.order.value()));
    throw table.cell_error(
        column, *row,
        "could be two dates, and no other cell shows the order of day, month and year; give " + choice);
  }
}

/// The order that later tables are held to. None if this column fits several alike, as 2024-01-31 does.
std::optional<DateOrder> proven_order(const std::vector<Reading>& readings) {
  const Reading& first = readings.front();
  const auto differs = [&](const Reading& other) { return first.disagreement(other).has_value(); };
  const bool order_matters = readings.size() < all_orders.size() || std::ranges::any_of(readings, differs);
  const bool has_rival = readings.size() > 1 && readings[1].dates.order != DateOrder::ymd;
  if (!order_matters || has_rival) return std::nullopt;
  return first.dates.order;
}

double part_of(int64_t seconds_since_1970, DatePart part) {
  const chrono::sys_seconds time{chrono::seconds(seconds_since_1970)};
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  switch (part) {
    case DatePart::days:
      return chrono::duration<double, chrono::days::period>(time.time_since_epoch()).count();
    case DatePart::month:
      return static_cast<unsigned>(chrono::year_month_day(day).month());
    case DatePart::day:
      return static_cast<unsigned>(chrono::year_month_day(day).day());
    case DatePart::weekday:
      return chrono::weekday(day).iso_encoding();
    case DatePart::hour:
      return static_cast<double>(chrono::floor<chrono::hours>(time - day).count());
    case DatePart::none:
      break;
  }
  throw InternalError("no part of a date");
}

}  // namespace

bool holds_dates(const TableColumn& column) {
  constexpr int64_t dates_for_each_mistake = 9;
  int64_t dates = 0;
  int64_t others = 0;
  std::string_view last_date;
  for (const std::string& cell : column.cells) {
    if (is_missing_date(cell)) continue;
    if (cell == last_date || is_date(cell)) {
      last_date = cell;
      ++dates;
      continue;
    }
    ++others;
    const bool starts_with_number = dates == 0 && quantity_in(cell);
    const bool has_too_many_mistakes = others * dates_for_each_mistake > std::ssize(column.cells);
    if (starts_with_number || has_too_many_mistakes) return false;
  }
  if (others > 0 && is_numeric(column)) return false;
  return dates > 0 && dates >= others * dates_for_each_mistake;
}

std::vector<double> Dates::part(DatePart part) const {
  std::vector<double> values;
  for (const std::optional<int64_t>& date : seconds) values.push_back(date ? part_of(*date, part) : NAN);
  return values;
}

Dates read_dates(const Table& table, const TableColumn& column, std::optional<DateOrder> given,
                 std::optional<DateOrder> trained) {
  if (given) {
    const Reading reading(column, *given);
    if (reading.misfit) throw misfit_error(table, column, reading, "which was given");
    return reading.dates;
  }
  std::optional<Reading> as_trained;
  if (trained) as_trained.emplace(column, *trained);
  if (as_trained && !as_trained->misfit) return as_trained->dates;

  const std::vector<Reading> readings = fitting_readings(table, column);
  const Reading& first = readings.front();
  if (as_trained && first.disagreement(*as_trained))
    throw misfit_error(table, column, *as_trained, "which the training data had");
  refuse_ambiguous_dates(table, column, readings);
  return {.seconds = first.dates.seconds, .order = proven_order(readings)};
}

}  // namespace graft
