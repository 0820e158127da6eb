#include "models/data/tables/fit_target.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/io/file_error.h"

namespace graft {
namespace {

Task task_for(TableFitting& fitting, const TableColumn& target) {
  const std::optional<Task> asked = fitting.options().task;
  if (asked == Task::next_token)
    throw file_error(fitting.table().file, "a table can only be classified or regressed");
  if (asked) return *asked;

  const bool holds_numbers = fitting.kind_for(target) != ColumnKind::text && is_numeric(target);
  if (!holds_numbers) return Task::classify;
  const std::vector<double> values =
      fitting.read_numbers(target);  // Also stops a stray word becoming a class.
  const auto is_bit = [](double value) { return value == 0 || value == 1; };
  const auto is_whole = [](double value) { return value == std::trunc(value); };
  if (std::ranges::all_of(values, is_bit)) return Task::classify;
  if (std::ranges::all_of(values, is_whole))
    fitting.note(target,
                 "holds whole numbers and is regressed; if they are classes, set the task to classify");
  return Task::regress;
}

std::vector<std::string> find_classes(TableFitting& fitting, const TableColumn& target) {
  const Table& table = fitting.table();
  // Not from the training rows alone: a class that only validation has must still be scored.
  std::vector<int64_t> all_rows(table.rows());
  std::iota(all_rows.begin(), all_rows.end(), 0);
  const std::vector<Category> classes = find_categories(target, all_rows, {});

  const auto rare = std::ranges::find(classes, 1, &Category::count);
  if (rare != classes.end())
    fitting.note(target, text("has the class ", in_quotes(rare->name), " in only one row; is it misspelt?"));
  if (classes.size() < 2) throw table.cell_error(target, 0, "is the only class; it takes two to classify");
  if (are_mostly_unique(std::ssize(classes), table.rows()) && !fitting.options().task) {
    throw table.cell_error(target, 0,
                           text("is text, and one of ", classes.size(), " different values in ", table.rows(),
                                " rows; write plain numbers to regress, or set the task to classify"));
  }
  return fitting.names_of(classes, target);
}

}  // namespace

Preprocessing fit_target(TableFitting& fitting, const TableColumn& target) {
  Preprocessing preprocessing{.task = task_for(fitting, target), .outputs = 1, .target = target.name};
  if (preprocessing.task == Task::regress) {
    const std::vector<double> values = fitting.read_numbers(target);
    preprocessing.target_scaling = fitting.fit_on_training(values).scaling();
  } else {
    preprocessing.class_names = find_classes(fitting, target);
    preprocessing.outputs = std::ssize(preprocessing.class_names);
  }
  return preprocessing;
}

}  // namespace graft
