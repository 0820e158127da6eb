// Turns a CSV file into samples. Start here to read this folder; docs/data.md has the rules as users see
// them.
//
// 1. Read the cells as text, and refuse or drop what is no sample (table_checks, missing_targets).
// 2. Fit, unless a trained model brings its preprocessing: decide what each column is, and learn its scaling
// or
//    its categories from the training rows (fit_table).
// 3. Encode every row by that preprocessing, in the same way for training and for all later data
// (encode_table).
//
//     mass,site,kind        mass: mean 4, deviation 2       x              y
//     2,east,gull      =>   site: east, west           =>   [-1, 1, 0]     0
//     6,west,tern           kind: gull, tern                [ 1, 0, 1]     1
//
// The other files say what a cell means (written_number, written_date, missing), and what a whole column does
// (column_kind, number_reader, dates, categories, units).

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/io/file_error.h"
#include "framework/io/table.h"
#include "models/data/array_dataset.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/tables/encode_table.h"
#include "models/data/tables/fit_table.h"
#include "models/data/tables/missing_targets.h"
#include "models/data/tables/number_reader.h"
#include "models/data/tables/table_checks.h"
#include "models/data/tables/units.h"

namespace graft {
namespace {

std::string target_name(const Blob& file, const DataOptions& options) {
  if (!options.target.empty()) return options.target;
  if (!options.preprocessing) throw file_error(file.name(), "name the target, the column to predict");
  return options.preprocessing->target;
}

/// The columns that a trained model reads. None if there is no model yet.
std::vector<std::string> trained_column_names(const DataOptions& options) {
  std::vector<std::string> names;
  if (options.preprocessing) {
    for (const Column& column : options.preprocessing->columns) names.push_back(column.name);
  }
  return names;
}

bool reads_target(const DataOptions& options) { return options.purpose != Purpose::predict; }

/// The rows that are samples, as text.
Table read_samples(const Blob& file, const DataOptions& options, std::vector<std::string>& notes) {
  const std::string target = target_name(file, options);
  const std::vector<std::string> inputs = trained_column_names(options);
  std::vector<std::string> inputs_and_target = inputs;
  inputs_and_target.push_back(target);

  Table table = read_table(file, inputs_and_target);
  if (table.rows() == 0)
    throw file_error(table.file, "has no rows below its header on line ", table.header_line);
  if (table.header_line > 1)
    notes.push_back(text(table.file, ": the table starts on line ", table.header_line));
  refuse_totals(table);

  if (options.preprocessing) {
    if (options.purpose == Purpose::train) refuse_contradictions(table, options);
    std::vector<std::string> read_by_model = inputs;
    if (reads_target(options)) read_by_model.push_back(options.preprocessing->target);
    refuse_shared_columns(table, read_by_model);
  }
  if (reads_target(options)) drop_rows_without(table.column(target), table, options, notes);
  return table;
}

}  // namespace

Data open_table(const Blob& file, const DataOptions& options) {
  std::vector<std::string> notes;
  const Table table = read_samples(file, options, notes);
  Preprocessing preprocessing =
      options.preprocessing ? *options.preprocessing : fit_table(table, options, notes);

  NumberReader numbers(table, options.decimal, preprocessing.decimal);
  SparseRows inputs = encode_inputs(table, preprocessing.columns, options, numbers, notes);
  check_input_dims(table.file, {inputs.inputs}, preprocessing);
  uint64_t fingerprint = fingerprint_of(inputs);
  SharedDataset labels;
  if (reads_target(options)) {
    const TableColumn& target = table.column(target_name(file, options));
    const Array y = encode_target(table, target, preprocessing, numbers);
    fingerprint = fingerprint_of(y, fingerprint);
    labels = array_dataset({checked_labels(y, preprocessing)});
  }

  // Later tables are held to the way in which this one wrote its numbers.
  if (options.purpose == Purpose::train) {
    if (const std::optional<char> mark = numbers.table_mark()) preprocessing.decimal = mark;
  }
  check_units(table, options.purpose, preprocessing, notes);

  const SharedDataset whole = sparse_dataset(std::move(inputs), labels);
  Data data = for_purpose(whole, preprocessing, fingerprint, options);
  data.notes = std::move(notes);
  return data;
}

}  // namespace graft
