#include "models/data/tables/missing_targets.h"

#include <algorithm>
#include <optional>
#include <set>

#include "framework/io/file_error.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/missing.h"

namespace graft {
namespace {

/// The spellings in the target column that stand for no value.
std::set<std::string> missing_targets(const Table& table, const TableColumn& target,
                                      const DataOptions& options) {
  const std::optional<Preprocessing>& trained = options.preprocessing;
  const bool is_called_categorical = !trained && table.columns_named(options.categorical).contains(&target);
  const std::optional<Task> task = trained ? trained->task : options.task;
  const bool among_numbers = task == Task::regress || holds_only_numbers(target);
  if (!trained && !among_numbers)
    return missing_spellings(target, is_called_categorical ? KindFrom::user : KindFrom::cells);

  // A class that the model knows is a value, even if it is "NA".
  std::vector<std::string> classes;
  if (trained) classes = trained->class_names;
  const std::vector<int32_t> ids = category_ids(target, classes);
  std::set<std::string> missing;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string& cell = target.cells[row];
    const bool is_known_class = ids[row] >= 0;
    if (is_known_class) continue;
    const bool is_marker = among_numbers ? is_missing_number(cell) : is_missing(cell);
    if (is_marker) missing.insert(cell);
  }
  return missing;
}

}  // namespace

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
  table.keep_rows(kept);
}

}  // namespace graft
