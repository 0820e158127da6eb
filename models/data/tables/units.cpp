#include "models/data/tables/units.h"

#include <cstdint>
#include <optional>

#include "framework/io/file_error.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

bool agree(std::string_view one, std::string_view other) {
  return one == other || (one.empty() && is_currency(other)) || (other.empty() && is_currency(one));
}

std::string describe(std::string_view unit, std::string_view compared_with) {
  if (unit == "%") return "a percent sign";
  if (unit.empty()) return compared_with == "%" ? "no percent sign" : "no unit";
  return "the unit " + in_quotes(unit);
}

/// A cell that shows how the column is written.
struct Example {
  int64_t row;
  std::string_view unit;
};

std::optional<Example> example_in(const Table& table, const TableColumn& column) {
  std::optional<Example> example;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::optional<Quantity> quantity = quantity_in(column.cells[row]);
    if (!quantity || (quantity->value == 0 && quantity->unit.empty())) continue;
    const std::string_view unit = quantity->unit;
    if (example && !agree(unit, example->unit)) {
      throw table.cell_error(
          column, row,
          text("has ", describe(unit, example->unit), ", and ", in_quotes(column.cells[example->row]),
               " on line ", table.lines[example->row], " has ", describe(example->unit, unit),
               "; write the whole column in one unit, or train with it as categorical"));
    }
    const bool shows_more = !example || (example->unit.empty() && !unit.empty());
    if (shows_more) example = Example{.row = row, .unit = unit};
  }
  return example;
}

void check_unit(const Table& table, const std::string& name, Preprocessing& preprocessing,
                std::vector<std::string>& notes) {
  const TableColumn& column = table.column(name);
  const std::optional<Example> example = example_in(table, column);
  const bool has_signs = example && example->unit == "%";
  preprocessing.had_percent_signs.try_emplace(name, has_signs);

  std::string_view trained = preprocessing.had_percent_signs.at(name) ? "%" : "";
  if (preprocessing.units.contains(name)) trained = preprocessing.units.at(name);
  if (example && !agree(example->unit, trained)) {
    throw table.cell_error(column, example->row,
                           text("has ", describe(example->unit, trained), ", and the training data had ",
                                describe(trained, example->unit), "; write the column as it was there"));
  }
  if (has_signs) {
    notes.push_back(text(table.file, ": column ", in_quotes(column.name),
                         " holds percentages, which are divided by 100: 50% is 0.5"));
  }
}

}  // namespace

std::string_view unit_of(const Table& table, const TableColumn& column) {
  const std::optional<Example> example = example_in(table, column);
  return example ? example->unit : "";
}

void check_units(const Table& table, Purpose purpose, Preprocessing& preprocessing,
                 std::vector<std::string>& notes) {
  for (const Column& column : preprocessing.columns) {
    if (column.categories.empty() && column.date_part == DatePart::none)
      check_unit(table, column.name, preprocessing, notes);
  }
  if (purpose != Purpose::predict && preprocessing.task == Task::regress)
    check_unit(table, preprocessing.target, preprocessing, notes);
}

}  // namespace graft
