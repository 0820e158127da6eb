#include "models/data/tables/fitting.h"

#include <cmath>

#include "framework/io/file_error.h"
#include "models/data/split.h"
#include "models/data/tables/units.h"

namespace graft {

TableFitting::TableFitting(const Table& table, const DataOptions& options, std::vector<std::string>& notes)
    : table_(table),
      options_(options),
      notes_(notes),
      numbers_(table, options.decimal),
      train_rows_(split_samples(table.rows(), options.valid_share(), options.seed).train),
      ignored_(table.columns_named(options.ignore)),
      categorical_(table.columns_named(options.categorical)) {}

ColumnKind TableFitting::kind_for(const TableColumn& column) const {
  return is_called_categorical(column) ? ColumnKind::text : kind_of(column);
}

std::vector<double> TableFitting::read_numbers(const TableColumn& column) {
  std::vector<double> values = numbers_.read(column);
  const std::string_view unit = unit_of(table_, column);
  if (!unit.empty() && unit != "%") units_[column.name] = unit;  // `check_units` records percent signs.
  return values;
}

ScalingFitter TableFitting::fit_on_training(const std::vector<double>& values) const {
  ScalingFitter fitter;
  for (const int64_t row : train_rows_) {
    if (!std::isnan(values[row])) fitter.add(values[row]);
  }
  return fitter;
}

std::vector<std::string> TableFitting::names_of(const std::vector<Category>& categories,
                                                const TableColumn& column) {
  std::vector<std::string> names;
  std::map<std::string, std::string> name_in_any_case;
  for (const Category& category : categories) {
    names.push_back(category.name);
    const std::string folded = category_key(category.name, LetterCase::fold);
    const auto [twin, is_new] = name_in_any_case.emplace(folded, category.name);
    if (!is_new) {
      note(column, text("has ", in_quotes(twin->second), " and ", in_quotes(category.name),
                        ", which are read as two values; if they are one, write them alike"));
    }
    if (category.spellings.size() == 1) continue;
    note(column, text("has ", join(category.spellings, " and ", in_quotes), ", which are read as one value"));
  }
  return names;
}

void TableFitting::note(const TableColumn& column, std::string_view remark) {
  notes_.push_back(text(table_.file, ": column ", in_quotes(column.name), ' ', remark));
}

bool are_mostly_unique(int64_t distinct, int64_t count) {
  constexpr int64_t few = 20;  // In a small table, a few real categories may well occur once each.
  return distinct > few && 2 * distinct > count;
}

}  // namespace graft
