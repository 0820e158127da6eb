#include "models/data/tables/fit_table.h"

#include <algorithm>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/detail/samples.h"
#include "models/data/tables/encode_table.h"
#include "models/data/tables/fit_input.h"
#include "models/data/tables/fit_target.h"
#include "models/data/tables/fitting.h"

namespace graft {

Preprocessing fit_table(const Table& table, const DataOptions& options, std::vector<std::string>& notes) {
  TableFitting fitting(table, options, notes);
  const TableColumn& target = table.column(options.target);
  Preprocessing preprocessing = fit_target(fitting, target);

  for (const TableColumn& column : table.columns) {
    if (&column == &target || fitting.is_ignored(column)) continue;
    for (Column& input : fit_input(fitting, column)) preprocessing.columns.push_back(std::move(input));
  }
  if (preprocessing.columns.empty()) throw file_error(table.file, "has no usable column besides the target");
  // By name, so that the order of the file's columns does not change the model.
  const auto key_of = [](const Column& column) { return name_key(column.name); };
  std::ranges::stable_sort(preprocessing.columns, {}, key_of);

  preprocessing.input_dims = {input_width(preprocessing.columns)};
  preprocessing.units = fitting.units();
  preprocessing.revision = fitting_revision;
  return preprocessing;
}

}  // namespace graft
