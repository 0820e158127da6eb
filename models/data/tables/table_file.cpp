#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/table.h"
#include "models/data/array_dataset.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/cells.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/table_encode.h"
#include "models/data/tables/table_fit.h"
#include "models/data/tables/units.h"

namespace graft {
namespace {

std::string target_name(const Blob& file, const DataOptions& options) {
  if (!options.target.empty()) return options.target;
  if (!options.preprocessing) throw file_error(file.name(), "name the target, the column to predict");
  return options.preprocessing->target;
}

std::vector<std::string> expected_names(const std::string& target, const DataOptions& options) {
  std::vector<std::string> names;
  if (options.preprocessing) {
    for (const Column& column : options.preprocessing->columns) names.push_back(column.name);
  }
  names.push_back(target);
  return names;
}

// The weights were learnt for the given columns and target, so options cannot change these.
void refuse_contradictions(const Table& table, const DataOptions& options, const Preprocessing& given) {
  const auto refuse = [&](const auto&... cause) {
    throw file_error(table.file, "the model to start from ", cause..., "; give ", option_text("partial_init"),
                     " to fit the columns anew");
  };
  if (!options.target.empty() && name_key(options.target) != name_key(given.target))
    refuse("predicts ", in_quotes(given.target), ", not ", in_quotes(options.target));
  const auto input_from = [&](const TableColumn& cells) {
    return std::ranges::find_if(given.columns,
                                [&](const Column& input) { return &table.column(input.name) == &cells; });
  };
  std::set<const TableColumn*> ignored;
  for (const std::string& name : options.ignore) {
    ignored.insert(&table.column(name));
    if (input_from(table.column(name)) != given.columns.end())
      refuse("reads the column ", in_quotes(name), ", so it cannot be ignored");
  }
  for (const std::string& name : options.categorical) {
    const TableColumn& cells = table.column(name);
    const auto input = input_from(cells);
    const bool is_categorical = input != given.columns.end() && !input->categories.empty();
    const bool holds_classes =
        name_key(name) == name_key(given.target) && given.task == options.task.value_or(Task::classify);
    const bool is_constant =
        std::ranges::adjacent_find(cells.cells, std::not_equal_to()) == cells.cells.end();
    const bool is_left_out = ignored.contains(&cells) || (is_constant && input == given.columns.end());
    if (!is_categorical && !holds_classes && !is_left_out)
      refuse("does not read the column ", in_quotes(name), " as categorical");
  }
}

// Names match in any letter case, so a file that lacks "mW" would give its "MW" twice.
void refuse_shared_columns(const Table& table, const Preprocessing& given, bool needs_target) {
  std::map<const TableColumn*, std::string> read_as;
  const auto claim = [&](const std::string& name) {
    const auto& [column, earlier] = *read_as.emplace(&table.column(name), name).first;
    if (earlier == name) return;
    throw file_error(table.file, "the model reads both ", in_quotes(earlier), " and ", in_quotes(name),
                     ", and there is only the column ", in_quotes(column->name));
  };
  for (const Column& column : given.columns) claim(column.name);
  if (needs_target) claim(given.target);
}

// A spreadsheet's row of totals would pass for one more sample, far from all the others.
void refuse_totals(const Table& table) {
  const int64_t last = table.rows() - 1;
  const auto filled = std::ranges::find_if(
      table.columns, [&](const TableColumn& column) { return !column.cells[last].empty(); });
  const std::string key = category_key(filled->cells[last], LetterCase::fold);
  if (key != "total" && key != "totals" && key != "grand total" && key != "sum") return;
  if (table.rows() > 2 && std::ranges::count(filled->cells, filled->cells[last]) == 1) {
    throw table.cell_error(*filled, last, "looks like a row of totals, not a sample; remove it");
  }
}

template <class Item>
void keep_rows(std::vector<Item>& items, const std::vector<bool>& kept) {
  std::vector<Item> remaining;
  for (size_t row = 0; row < items.size(); ++row) {
    if (kept[row]) remaining.push_back(std::move(items[row]));
  }
  items = std::move(remaining);
}

/// The spellings in the target column that stand for no value.
std::set<std::string> missing_targets(const Table& table, const TableColumn& target,
                                      const DataOptions& options) {
  const auto names_target = [&](const std::string& name) { return &table.column(name) == &target; };
  const bool calls_categorical =
      !options.preprocessing && std::ranges::any_of(options.categorical, names_target);
  const std::optional<Task> task = options.preprocessing ? options.preprocessing->task : options.task;
  const bool among_numbers = task == Task::regress || holds_only_numbers(target);
  if (!options.preprocessing && !among_numbers) return missing_spellings(target, calls_categorical);

  std::vector<std::string> classes;
  if (options.preprocessing) classes = options.preprocessing->class_names;
  const std::vector<int32_t> ids = category_ids(target, classes);
  std::set<std::string> missing;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string& cell = target.cells[row];
    if (ids[row] < 0 && (among_numbers ? is_missing_number(cell) : is_missing(cell))) missing.insert(cell);
  }
  return missing;
}

void drop_rows_without(const TableColumn& target, Table& table, const DataOptions& options,
                       std::vector<std::string>& notes) {
  const std::set<std::string> missing = missing_targets(table, target, options);
  std::vector<bool> kept;
  for (const std::string& cell : target.cells) kept.push_back(!missing.contains(cell));
  const int64_t dropped = std::count(kept.begin(), kept.end(), false);
  if (dropped == 0) return;
  if (dropped == table.rows())
    throw file_error(table.file, "the target column ", in_quotes(target.name), " has no values");
  const int64_t first = std::find(kept.begin(), kept.end(), false) - kept.begin();
  notes.push_back(text(table.file, ": rows without ", in_quotes(target.name), " are left out: ", dropped,
                       ", the first on line ", table.lines[first], missing_remark(missing)));
  for (TableColumn& column : table.columns) keep_rows(column.cells, kept);
  keep_rows(table.lines, kept);
}

}  // namespace

Data open_table(const Blob& file, const DataOptions& options) {
  const std::string target = target_name(file, options);
  Table table = read_table(file, expected_names(target, options));
  if (table.rows() == 0)
    throw file_error(table.file, "has no rows below its header on line ", table.header_line);
  refuse_totals(table);
  const bool trains = options.purpose == Purpose::train;
  if (trains && options.preprocessing) refuse_contradictions(table, options, *options.preprocessing);

  std::vector<std::string> notes;
  if (table.header_line > 1)
    notes.push_back(text(table.file, ": the table starts on line ", table.header_line));
  const bool needs_target = options.purpose != Purpose::predict;
  if (options.preprocessing) refuse_shared_columns(table, *options.preprocessing, needs_target);
  if (needs_target) drop_rows_without(table.column(target), table, options, notes);
  Preprocessing preprocessing =
      options.preprocessing ? *options.preprocessing : fit_table(table, options, notes);

  NumberReader numbers(table, options.decimal, preprocessing.decimal);
  SparseRows inputs = encode_inputs(table, preprocessing.columns, options, numbers, notes);
  check_input_dims(table.file, {inputs.inputs}, preprocessing);
  uint64_t fingerprint = fingerprint_of(inputs);
  SharedDataset labels;
  if (needs_target) {
    const Array y = encode_target(table, table.column(target), preprocessing, numbers);
    fingerprint = fingerprint_of(y, fingerprint);
    labels = array_dataset({checked_labels(y, preprocessing)});
  }
  if (const auto mark = trains ? numbers.table_mark() : std::nullopt) preprocessing.decimal = mark;
  check_units(table, needs_target, preprocessing, notes);
  Data data = for_purpose(sparse_dataset(std::move(inputs), labels), preprocessing, fingerprint, options);
  data.notes = std::move(notes);
  return data;
}

}  // namespace graft
