#include "models/data/open_data.h"

#include <filesystem>

#include "framework/base/option_text.h"
#include "framework/base/standard_floats.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/detail/sources.h"

namespace graft {
namespace {

enum class Kind : uint8_t { spirals, idx_folder, table, npy, text };

Kind kind_of(const std::string& source) {
  if (source.empty()) throw Error("no data source was given");
  if (source == "spirals") return Kind::spirals;
  std::error_code error;
  const auto status = std::filesystem::status(source, error);
  if (error) throw file_error(source, "cannot open: ", error.message());
  if (is_directory(status)) return Kind::idx_folder;

  std::string extension = std::filesystem::path(source).extension();
  for (char& letter : extension) letter = ascii_lower_case(letter);
  if (extension == ".csv" || extension == ".tsv") return Kind::table;
  if (extension == ".npy") return Kind::npy;
  if (extension == ".txt") return Kind::text;
  throw file_error(source,
                   "data must be a .csv, .tsv, .npy or .txt file, a folder of IDX files, or 'spirals'");
}

// An option that the source would pass over is more likely a mistake than meant.
void check_options(Kind kind, const DataOptions& options) {
  const std::string& source = options.source;
  if (kind != Kind::npy && !options.labels.empty())
    throw file_error(source, "only a .npy source takes labels");
  const bool names_columns =
      !options.target.empty() || !options.ignore.empty() || !options.categorical.empty();
  if (kind != Kind::table && names_columns) {
    throw file_error(source, "only a .csv or .tsv table has columns to name, such as a target");
  }
  if (kind != Kind::table && kind != Kind::text && !options.encoding.empty())
    throw file_error(source, "only a table or a text has an encoding");
  if (kind != Kind::table && options.date_order) throw file_error(source, "only a table has dates");
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    throw Error(text("the decimal mark must be '.' or ',', not '", *options.decimal, '\''));
  }
}

void check_against_model(Kind kind, const DataOptions& options) {
  const std::string& source = options.source;
  const bool trains = options.purpose == Purpose::train;
  if (!options.preprocessing) {
    if (trains) return;
    throw file_error(source, "cannot be read without the model's preprocessing");
  }
  const bool is_table = kind == Kind::table;
  const bool model_reads_tables = !options.preprocessing->columns.empty();
  if (is_table && !model_reads_tables)
    throw file_error(source, "is a table, and the model was not trained on one");
  if (!is_table && model_reads_tables)
    throw file_error(source, "is not a table, and the model was trained on one");
  if (trains && options.task && options.task != options.preprocessing->task) {
    throw file_error(source, "the model to start from was trained for another task; give ",
                     option_text("partial_init"), " to change it");
  }
}

std::optional<Blob> labels_of(const DataOptions& options) {
  if (options.labels.empty() || options.purpose == Purpose::predict) return std::nullopt;
  return Blob::map_file(options.labels);
}

}  // namespace

Data open_data(const DataOptions& options) {
  const StandardFloats standard;
  const Kind kind = kind_of(options.source);
  check_options(kind, options);
  check_against_model(kind, options);

  if (kind == Kind::spirals) return open_spirals(options);
  if (kind == Kind::idx_folder) return open_idx_folder(options);
  Blob file = Blob::map_file(options.source);
  if (!options.encoding.empty()) file = to_utf8(file, options.encoding);
  if (kind == Kind::table) return open_table(file, options);
  if (kind == Kind::text) return open_text(file, options);
  return open_npy(file, labels_of(options), options);
}

}  // namespace graft
