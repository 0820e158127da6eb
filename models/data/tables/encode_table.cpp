#include "models/data/tables/encode_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/dates.h"

namespace graft {
namespace {

int64_t width_of(const Column& column) {
  if (!column.categories.empty()) return std::ssize(column.categories);
  return column.flags_missing ? 2 : 1;
}

/// NaN where the number is missing.
std::vector<float> scaled_numbers(const Table& table, const TableColumn& column,
                                  const std::vector<double>& numbers, const Scaling& scaling) {
  std::vector<float> scaled;
  for (const double number : numbers) {
    const auto value = static_cast<float>(scaling.apply(number));
    if (!std::isnan(number) && (!std::isfinite(value) || !std::isfinite(scaling.deviation))) {
      throw table.cell_error(column, std::ssize(scaled),
                             "cannot be scaled: the column's numbers are too large");
    }
    scaled.push_back(value);
  }
  return scaled;
}

/// Of a date's part, whose categories are whole numbers.
std::vector<int32_t> part_ids(const std::vector<double>& values, const std::vector<std::string>& names) {
  std::vector<int32_t> ids;
  for (const double value : values) {
    if (std::isnan(value)) {
      ids.push_back(missing_category);
      continue;
    }
    const auto found = std::ranges::find(names, text(static_cast<int>(value)));
    ids.push_back(found == names.end() ? unknown_category : static_cast<int32_t>(found - names.begin()));
  }
  return ids;
}

SparseRows::Cell one_hot(int32_t input) { return {.input = input, .value = 1}; }

class InputEncoder {
 public:
  InputEncoder(const Table& table, const DataOptions& options, NumberReader& numbers,
               std::vector<std::string>& notes)
      : table_(table), options_(options), numbers_(numbers), notes_(notes) {}

  /// For each row, the one of the column's own inputs that it sets.
  std::vector<SparseRows::Cell> encode(const Column& column) {
    const TableColumn& cells = table_.column(column.name);
    return column.categories.empty() ? encode_numbers(column, cells) : encode_categories(column, cells);
  }

 private:
  std::vector<double> numbers_of(const Column& column, const TableColumn& cells) {
    if (column.date_part == DatePart::none) return numbers_.read(cells);
    if (!dates_.contains(&cells))
      dates_[&cells] = read_dates(table_, cells, options_.date_order, column.date_order);
    return dates_.at(&cells).part(column.date_part);
  }

  /// One note for all the rows that the remark applies to, which shows the first of them.
  template <class Applies>
  void note_rows(const TableColumn& cells, std::string_view remark, const Applies& applies) {
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < table_.rows(); ++row) {
      if (applies(row)) rows.push_back(row);
    }
    if (rows.empty()) return;
    const std::string cause = text(remark, " (", rows.size(), " such in the column)");
    notes_.emplace_back(table_.cell_error(cells, rows.front(), cause).what());
  }

  std::vector<SparseRows::Cell> encode_numbers(const Column& column, const TableColumn& cells) {
    std::vector<double> numbers = numbers_of(column, cells);
    if (column.bounds) {
      for (double& number : numbers)
        number = std::clamp(number, column.bounds->lowest, column.bounds->highest);
    }
    // Of a date's two numbers, the days since 1970 and the day of the month, only the first gets the note.
    if (options_.preprocessing && column.date_part != DatePart::day) {
      const char* noun = column.date_part == DatePart::none ? "number" : "date";
      note_rows(cells, text("is a missing ", noun, ", and the training mean stands in"),
                [&](int64_t row) { return std::isnan(numbers[row]); });
    }

    // Input 0 is the scaled number, so left at 0 it is the mean. Input 1, if there is one, flags that.
    const SparseRows::Cell missing = column.flags_missing ? one_hot(1) : SparseRows::Cell{};
    std::vector<SparseRows::Cell> encoded;
    for (const float value : scaled_numbers(table_, cells, numbers, column.scaling))
      encoded.push_back(std::isnan(value) ? missing : SparseRows::Cell{.value = value});
    return encoded;
  }

  std::vector<SparseRows::Cell> encode_categories(const Column& column, const TableColumn& cells) {
    const bool is_text = column.date_part == DatePart::none;
    const std::vector<int32_t> ids = is_text ? category_ids(cells, column.categories)
                                             : part_ids(numbers_of(column, cells), column.categories);
    const std::string is_unknown =
        is_text ? "is not a value that the model knows, and is read as missing"
                : text("has a ", in_quotes(input_name(column)), " that training never saw");
    note_rows(cells, is_unknown, [&](int64_t row) { return ids[row] == unknown_category; });
    if (options_.preprocessing && is_text) {
      note_rows(cells, "is read as missing",
                [&](int64_t row) { return ids[row] == missing_category && !cells.cells[row].empty(); });
    }
    std::vector<SparseRows::Cell> encoded;
    for (const int32_t id : ids) encoded.push_back(id < 0 ? SparseRows::Cell{} : one_hot(id));
    return encoded;
  }

  const Table& table_;
  const DataOptions& options_;
  NumberReader& numbers_;
  std::vector<std::string>& notes_;
  std::map<const TableColumn*, Dates> dates_;
};

}  // namespace

int64_t input_width(std::span<const Column> columns) {
  int64_t width = 0;
  for (const Column& column : columns) width += width_of(column);
  return width;
}

SparseRows encode_inputs(const Table& table, std::span<const Column> columns, const DataOptions& options,
                         NumberReader& numbers, std::vector<std::string>& notes) {
  SparseRows inputs{.rows = table.rows(), .columns = std::ssize(columns), .inputs = input_width(columns)};
  inputs.cells.resize(inputs.rows * inputs.columns);
  InputEncoder encoder(table, options, numbers, notes);
  int32_t first_input = 0;
  for (int64_t index = 0; index < inputs.columns; ++index) {
    const std::vector<SparseRows::Cell> encoded = encoder.encode(columns[index]);
    for (int64_t row = 0; row < inputs.rows; ++row) {
      SparseRows::Cell cell = encoded[row];
      cell.input += first_input;
      inputs.cells[row * inputs.columns + index] = cell;
    }
    first_input += static_cast<int32_t>(width_of(columns[index]));
  }
  return inputs;
}

Array encode_target(const Table& table, const TableColumn& target, const Preprocessing& preprocessing,
                    NumberReader& numbers) {
  if (preprocessing.task == Task::regress) {
    std::vector<float> scaled =
        scaled_numbers(table, target, numbers.read(target), preprocessing.target_scaling);
    return Array(std::move(scaled), {table.rows(), 1});
  }
  std::vector<int32_t> ids = category_ids(target, preprocessing.class_names);
  const auto unknown = std::ranges::find_if(ids, [](int32_t id) { return id < 0; });
  if (unknown != ids.end()) {
    throw table.cell_error(target, unknown - ids.begin(), "is not one of the model's classes");
  }
  return Array(std::move(ids), {table.rows()});
}

}  // namespace graft
