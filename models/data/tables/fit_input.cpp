#include "models/data/tables/fit_input.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/detail/variation.h"
#include "models/data/tables/dates.h"
#include "models/data/tables/fit_dates.h"
#include "models/data/tables/missing.h"

namespace graft {
namespace {

constexpr size_t max_categories = 1000;      // Each is an input, and so a row of the first layer's weights.
constexpr int64_t fewest_rows_to_count = 5;  // Fewer may count up by chance.
constexpr std::string_view has_one_value = "it has the same value in every training row";
constexpr std::string_view has_no_values = "it has no values to train on";

std::vector<Column> leave_out(TableFitting& fitting, const TableColumn& column, std::string_view reason) {
  fitting.note(column, text("is left out: ", reason));
  return {};
}

/// How the column spells those of its values that are NaN, in the training rows.
std::set<std::string> markers_of(const TableFitting& fitting, const TableColumn& column,
                                 const std::vector<double>& values) {
  std::set<std::string> markers;
  for (const int64_t row : fitting.train_rows()) {
    if (std::isnan(values[row])) markers.insert(column.cells[row]);
  }
  return markers;
}

bool varies_in_training(const TableFitting& fitting, const std::vector<double>& values) {
  Variation variation;
  for (const int64_t row : fitting.train_rows()) {
    if (!std::isnan(values[row])) variation.add(values[row]);
  }
  return variation.is_real();
}

bool counts_rows(const Table& table, const std::vector<double>& values) {
  for (int64_t row = 1; row < table.rows(); ++row) {
    const double step = values[row] - values[row - 1];
    // Rows without a target are gone, and have left gaps.
    const auto lines_apart = static_cast<double>(table.lines[row] - table.lines[row - 1]);
    if (step != 1 && step != lines_apart) return false;
  }
  return table.rows() >= fewest_rows_to_count;
}

std::vector<Column> fit_number_column(TableFitting& fitting, const TableColumn& column) {
  const std::vector<double> values = fitting.read_numbers(column);
  const ScalingFitter fitter = fitting.fit_on_training(values);
  if (fitter.count() == 0) return leave_out(fitting, column, has_no_values);
  const int64_t missing = std::ssize(fitting.train_rows()) - fitter.count();
  const std::set<std::string> markers = markers_of(fitting, column, values);

  // An input that is always 0 leaves its weights untrained, and a later value would meet them.
  if (!varies_in_training(fitting, values)) {
    if (missing == 0) return leave_out(fitting, column, has_one_value);
    fitting.note(column, "has one number or none in each training row, so it is read as categorical" +
                             missing_remark(markers));
    const std::vector<Category> categories = find_categories(column, fitting.train_rows(), markers);
    return {{.name = column.name, .categories = fitting.names_of(categories, column)}};
  }

  if (counts_rows(fitting.table(), values)) {
    fitting.note(column, "counts up by 1 and is an input; if it is a row id, leave it out with " +
                             option_text("ignore"));
  }
  if (missing > 0) {
    fitting.note(column, text("has no number in ", missing, " of the training rows; its mean stands in",
                              missing_remark(markers)));
  }
  return {{.name = column.name, .scaling = fitter.scaling(), .flags_missing = missing > 0}};
}

std::vector<Column> fit_date_column(TableFitting& fitting, const TableColumn& column) {
  const Dates dates = read_dates(fitting.table(), column, fitting.options().date_order);
  std::vector<Column> parts = fit_date_parts(column.name, dates, fitting.train_rows());
  if (parts.empty()) return leave_out(fitting, column, has_one_value);
  const std::set<std::string> markers = markers_of(fitting, column, dates.part(DatePart::days));
  fitting.note(column,
               text("holds dates, and becomes ", join(parts, ", ", input_name), missing_remark(markers)));
  return parts;
}

std::vector<Column> fit_text_column(TableFitting& fitting, const TableColumn& column) {
  const KindFrom kind_from = fitting.is_called_categorical(column) ? KindFrom::user : KindFrom::cells;
  const std::set<std::string> markers = missing_spellings(column, kind_from);
  std::vector<Category> categories = find_categories(column, fitting.train_rows(), markers);
  int64_t filled = 0;
  for (const Category& category : categories) filled += category.count;

  if (categories.empty()) return leave_out(fitting, column, has_no_values);
  if (categories.size() == 1 && filled == std::ssize(fitting.train_rows()))
    return leave_out(fitting, column, has_one_value);
  if (kind_from == KindFrom::cells && are_mostly_unique(std::ssize(categories), filled)) {
    return leave_out(fitting, column,
                     text("most of its values, such as ", in_quotes(categories.back().name),
                          ", occur once, so it is taken for an identifier or free text"));
  }

  fitting.note(column, text("is text with ", categories.size(), " values, such as ",
                            in_quotes(categories[0].name), missing_remark(markers)));
  if (categories.size() > max_categories) {
    fitting.note(column, text("keeps only its ", max_categories, " most frequent values"));
    std::ranges::stable_sort(categories, std::greater(), &Category::count);
    categories.resize(max_categories);
  }
  return {{.name = column.name, .categories = fitting.names_of(categories, column)}};
}

}  // namespace

std::vector<Column> fit_input(TableFitting& fitting, const TableColumn& column) {
  if (column.name.empty()) return leave_out(fitting, column, "it has no name, so it is taken for row labels");
  const ColumnKind kind = fitting.kind_for(column);
  if (kind == ColumnKind::numbers) return fit_number_column(fitting, column);
  if (kind == ColumnKind::dates) return fit_date_column(fitting, column);
  return fit_text_column(fitting, column);
}

}  // namespace graft
