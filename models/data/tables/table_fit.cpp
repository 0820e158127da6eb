#include "models/data/tables/table_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/scaling_fitter.h"
#include "models/data/detail/variation.h"
#include "models/data/split.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/cells.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/date_fit.h"
#include "models/data/tables/table_encode.h"
#include "models/data/tables/units.h"

namespace graft {
namespace {

constexpr size_t max_categories = 1000;
constexpr int64_t fewest_rows_to_count = 5;  // Fewer may count up by chance.
constexpr std::string_view is_constant = "it has the same value in every training row";

class TableFitter {
 public:
  TableFitter(const Table& table, const DataOptions& options, std::vector<std::string>& notes)
      : table_(table),
        options_(options),
        notes_(notes),
        numbers_(table, options.decimal),
        train_rows_(split_samples(table.rows(), options.valid_fraction, options.seed).train),
        ignored_(columns_named(options.ignore)),
        categorical_(columns_named(options.categorical)) {}

  Preprocessing fit() {
    const TableColumn& target = table_.column(options_.target);
    Preprocessing preprocessing = fit_target(target);
    for (const TableColumn& column : table_.columns) {
      if (&column == &target || ignored_.contains(&column)) continue;
      for (Column& input : fit_input(column)) preprocessing.columns.push_back(std::move(input));
    }
    if (preprocessing.columns.empty())
      throw file_error(table_.file, "has no usable column besides the target");
    // By name, so that the order of the file's columns does not change the model.
    std::ranges::stable_sort(preprocessing.columns, {},
                             [](const Column& column) { return name_key(column.name); });
    preprocessing.input_dims = {input_width(preprocessing.columns)};
    preprocessing.units = units_;
    preprocessing.revision = fitting_revision;
    return preprocessing;
  }

 private:
  std::set<const TableColumn*> columns_named(const std::vector<std::string>& names) const {
    std::set<const TableColumn*> columns;
    for (const std::string& name : names) columns.insert(&table_.column(name));
    return columns;
  }

  void note(const TableColumn& column, std::string_view remark) {
    notes_.push_back(text(table_.file, ": column ", in_quotes(column.name), ' ', remark));
  }

  ColumnKind kind_for(const TableColumn& column) const {
    return categorical_.contains(&column) ? ColumnKind::text : kind_of(column);
  }

  std::vector<double> read_numbers(const TableColumn& column) {
    std::vector<double> values = numbers_.read(column);
    if (const std::string_view unit = unit_of(table_, column); !unit.empty() && unit != "%")
      units_[column.name] = unit;
    return values;
  }

  std::set<std::string> missing_in(const TableColumn& column) const {
    return missing_spellings(column, categorical_.contains(&column));
  }

  ScalingFitter fit_on_training(const std::vector<double>& values) const {
    ScalingFitter fitter;
    for (const int64_t row : train_rows_) {
      if (!std::isnan(values[row])) fitter.add(values[row]);
    }
    return fitter;
  }

  std::vector<std::string> names_of(const std::vector<Category>& categories, const TableColumn& column) {
    std::vector<std::string> names;
    std::map<std::string, std::string> name_in_any_case;
    for (const Category& category : categories) {
      names.push_back(category.name);
      const auto [twin, is_new] =
          name_in_any_case.emplace(category_key(category.name, LetterCase::fold), category.name);
      if (!is_new) {
        note(column, text("has ", in_quotes(twin->second), " and ", in_quotes(category.name),
                          ", which are read as two values; if they are one, write them alike"));
      }
      if (category.spellings.size() == 1) continue;
      note(column,
           text("has ", join(category.spellings, " and ", in_quotes), ", which are read as one value"));
    }
    return names;
  }

  Task task_for(const TableColumn& target) {
    if (options_.task == Task::next_token)
      throw file_error(table_.file, "a table can only be classified or regressed");
    if (options_.task) return *options_.task;
    const bool holds_numbers = kind_for(target) != ColumnKind::text && is_numeric(target);
    if (!holds_numbers) return Task::classify;
    const std::vector<double> values = read_numbers(target);  // Also stops a stray word becoming a class.
    if (std::ranges::all_of(values, [](double value) { return value == 0 || value == 1; }))
      return Task::classify;
    if (std::ranges::all_of(values, [](double value) { return value == std::trunc(value); })) {
      note(target, "holds whole numbers and is regressed; if they are classes, set the task to classify");
    }
    return Task::regress;
  }

  Preprocessing fit_target(const TableColumn& target) {
    Preprocessing preprocessing{.task = task_for(target), .outputs = 1, .target = target.name};
    if (preprocessing.task == Task::regress) {
      preprocessing.target_scaling = fit_on_training(read_numbers(target)).scaling();
      return preprocessing;
    }
    // From all rows: a class that only validation has must still be scored.
    const std::vector<Category> classes =
        find_categories(target, split_samples(table_.rows(), 0, 0).train, {});
    if (const auto rare = std::ranges::find(classes, 1, &Category::count); rare != classes.end()) {
      note(target, text("has the class ", in_quotes(rare->name), " in only one row; is it misspelt?"));
    }
    preprocessing.class_names = names_of(classes, target);
    preprocessing.outputs = std::ssize(preprocessing.class_names);
    if (preprocessing.outputs < 2)
      throw table_.cell_error(target, 0, "is the only class; it takes two to classify");
    if (are_mostly_unique(preprocessing.outputs, table_.rows()) && !options_.task) {
      throw table_.cell_error(
          target, 0,
          text("is text, and one of ", preprocessing.outputs, " different values in ", table_.rows(),
               " rows; write plain numbers to regress, or set the task to classify"));
    }
    return preprocessing;
  }

  // Names, codes and free text: nothing learnt about one row would carry over to another.
  static bool are_mostly_unique(int64_t distinct, int64_t count) {
    return distinct > 20 && 2 * distinct > count;
  }

  std::vector<Column> leave_out(const TableColumn& column, std::string_view reason) {
    note(column, text("is left out: ", reason));
    return {};
  }

  std::vector<Column> fit_input(const TableColumn& column) {
    if (column.name.empty()) return leave_out(column, "it has no name, so it is taken for row labels");
    const ColumnKind kind = kind_for(column);
    if (kind == ColumnKind::dates) return fit_dates(column);
    return kind == ColumnKind::numbers ? fit_numbers(column) : fit_text(column);
  }

  bool varies_in_training(const std::vector<double>& values) const {
    Variation variation;
    for (const int64_t row : train_rows_) {
      if (!std::isnan(values[row])) variation.add(values[row]);
    }
    return variation.is_real();
  }

  bool counts_rows(const std::vector<double>& values) const {
    for (int64_t row = 1; row < table_.rows(); ++row) {
      // Rows without a target are gone, and have left gaps.
      const double step = values[row] - values[row - 1];
      if (step != 1 && step != static_cast<double>(table_.lines[row] - table_.lines[row - 1])) return false;
    }
    return table_.rows() >= fewest_rows_to_count;
  }

  std::vector<Column> fit_numbers(const TableColumn& column) {
    const std::vector<double> values = read_numbers(column);
    const ScalingFitter fitter = fit_on_training(values);
    if (fitter.count() == 0) return leave_out(column, "it has no values to train on");
    const int64_t missing = std::ssize(train_rows_) - fitter.count();
    std::set<std::string> markers;
    for (const int64_t row : train_rows_) {
      if (std::isnan(values[row])) markers.insert(column.cells[row]);
    }
    // An input that is always 0 leaves its weights untrained, and a later value would meet them.
    if (!varies_in_training(values)) {
      if (missing == 0) return leave_out(column, is_constant);
      note(column, "has one number or none in each training row, so it is read as categorical" +
                       missing_remark(markers));
      return {{.name = column.name,
               .categories = names_of(find_categories(column, train_rows_, markers), column)}};
    }
    if (counts_rows(values))
      note(column,
           "counts up by 1 and is an input; if it is a row id, leave it out with " + option_text("ignore"));
    if (missing > 0)
      note(column, text("has no number in ", missing, " of the training rows; its mean stands in",
                        missing_remark(markers)));
    return {{.name = column.name, .scaling = fitter.scaling(), .flags_missing = missing > 0}};
  }

  std::vector<Column> fit_dates(const TableColumn& column) {
    const Dates dates = read_dates(table_, column, options_.date_order);
    std::vector<Column> parts = fit_date_parts(column.name, dates, train_rows_);
    if (parts.empty()) return leave_out(column, is_constant);
    std::set<std::string> markers;
    for (const int64_t row : train_rows_) {
      if (!dates.seconds[row]) markers.insert(column.cells[row]);
    }
    note(column, text("holds dates, and becomes ", join(parts, ", ", input_name), missing_remark(markers)));
    return parts;
  }

  std::vector<Column> fit_text(const TableColumn& column) {
    const std::set<std::string> markers = missing_in(column);
    std::vector<Category> categories = find_categories(column, train_rows_, markers);
    if (categories.empty()) return leave_out(column, "it has no values to train on");
    int64_t count = 0;
    for (const Category& category : categories) count += category.count;
    if (categories.size() == 1 && count == std::ssize(train_rows_)) return leave_out(column, is_constant);
    if (are_mostly_unique(std::ssize(categories), count) && !categorical_.contains(&column)) {
      return leave_out(column, text("most of its values, such as ", in_quotes(categories.back().name),
                                    ", occur once, so it is taken for an identifier or free text"));
    }
    note(column, text("is text with ", categories.size(), " values, such as ", in_quotes(categories[0].name),
                      missing_remark(markers)));
    if (categories.size() > max_categories) {
      note(column, text("keeps only its ", max_categories, " most frequent values"));
      std::ranges::stable_sort(categories, std::greater(), &Category::count);
      categories.resize(max_categories);
    }
    return {{.name = column.name, .categories = names_of(categories, column)}};
  }

  const Table& table_;
  const DataOptions& options_;
  std::vector<std::string>& notes_;
  NumberReader numbers_;
  std::vector<int64_t> train_rows_;
  std::set<const TableColumn*> ignored_;
  std::set<const TableColumn*> categorical_;
  std::map<std::string, std::string> units_;
};

}  // namespace

Preprocessing fit_table(const Table& table, const DataOptions& options, std::vector<std::string>& notes) {
  return TableFitter(table, options, notes).fit();
}

}  // namespace graft
