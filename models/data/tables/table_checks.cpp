#include "models/data/tables/table_checks.h"

#include <algorithm>
#include <functional>
#include <map>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/tables/categories.h"

namespace graft {
namespace {

template <class... Parts>
Error contradiction(const Table& table, const Parts&... what_the_model_does) {
  return file_error(table.file, "the model to start from ", what_the_model_does..., "; give ",
                    option_text("partial_init"), " to fit the columns anew");
}

/// Null if the model does not read these cells.
const Column* input_from(const TableColumn& cells, const Table& table, const Preprocessing& trained) {
  for (const Column& input : trained.columns) {
    if (&table.column(input.name) == &cells) return &input;
  }
  return nullptr;
}

/// Whether the model is as it would be if it had been trained with this column called categorical.
bool agrees_with_categorical(const std::string& name, const Table& table, const DataOptions& options) {
  const Preprocessing& trained = *options.preprocessing;
  const TableColumn& cells = table.column(name);
  const Column* input = input_from(cells, table, trained);

  const bool is_categorical = input != nullptr && !input->categories.empty();
  const bool is_target = name_key(name) == name_key(trained.target);
  const bool holds_classes = is_target && trained.task == options.task.value_or(Task::classify);
  const bool is_ignored = table.columns_named(options.ignore).contains(&cells);
  const bool is_constant = std::ranges::adjacent_find(cells.cells, std::not_equal_to()) == cells.cells.end();
  const bool was_left_out = is_constant && input == nullptr;
  return is_categorical || holds_classes || is_ignored || was_left_out;
}

}  // namespace

void refuse_totals(const Table& table) {
  const int64_t last = table.rows() - 1;
  const auto is_filled = [&](const TableColumn& column) { return !column.cells[last].empty(); };
  const TableColumn& first_filled = *std::ranges::find_if(table.columns, is_filled);
  const std::string& label = first_filled.cells[last];

  const std::string key = category_key(label, LetterCase::fold);
  if (key != "total" && key != "totals" && key != "grand total" && key != "sum") return;
  const bool has_rows_to_add = table.rows() > 2;
  const bool is_a_category = std::ranges::count(first_filled.cells, label) > 1;
  if (has_rows_to_add && !is_a_category)
    throw table.cell_error(first_filled, last, "looks like a row of totals, not a sample; remove it");
}

void refuse_contradictions(const Table& table, const DataOptions& options) {
  const Preprocessing& trained = options.preprocessing.value();
  if (!options.target.empty() && name_key(options.target) != name_key(trained.target))
    throw contradiction(table, "predicts ", in_quotes(trained.target), ", not ", in_quotes(options.target));
  for (const std::string& name : options.ignore) {
    if (input_from(table.column(name), table, trained) != nullptr)
      throw contradiction(table, "reads the column ", in_quotes(name), ", so it cannot be ignored");
  }
  for (const std::string& name : options.categorical) {
    if (!agrees_with_categorical(name, table, options))
      throw contradiction(table, "does not read the column ", in_quotes(name), " as categorical");
  }
}

void refuse_shared_columns(const Table& table, const std::vector<std::string>& names) {
  std::map<const TableColumn*, std::string> first_names;
  for (const std::string& name : names) {
    const TableColumn& column = table.column(name);
    first_names.try_emplace(&column, name);
    const std::string& first = first_names.at(&column);
    if (first == name) continue;
    throw file_error(table.file, "the model reads both ", in_quotes(first), " and ", in_quotes(name),
                     ", and there is only the column ", in_quotes(column.name));
  }
}

}  // namespace graft
