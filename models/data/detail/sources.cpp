#include "models/data/detail/sources.h"

#include <filesystem>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/images/photo_listing.h"

namespace graft {

SourceKind source_kind(const std::string& source) {
  if (source.empty()) throw Error("no data source was given");
  if (source == "spirals") return SourceKind::spirals;
  std::error_code error;
  const auto status = std::filesystem::status(source, error);
  if (error) throw file_error(source, "cannot open: ", error.message());
  if (is_directory(status)) return is_idx_folder(source) ? SourceKind::idx_folder : SourceKind::photos;

  std::string extension = std::filesystem::path(source).extension();
  for (char& letter : extension) letter = ascii_lower_case(letter);
  if (extension == ".csv" || extension == ".tsv") return SourceKind::table;
  if (extension == ".npy") return SourceKind::npy;
  if (extension == ".txt") return SourceKind::text;
  if (extension == ".jsonl" || extension == ".ndjson") return SourceKind::json_lines;
  if (is_photo_file(source)) return SourceKind::photos;
  throw file_error(source,
                   "data must be a .csv, .tsv, .npy, .txt or .jsonl file, a JPEG, PNG or WebP photo, ",
                   "a folder of photos or of IDX files, or 'spirals'");
}

// An option that the source would pass over is more likely a mistake than meant.
void check_source_options(SourceKind kind, const DataOptions& options) {
  const std::string& source = options.source;
  if (kind != SourceKind::npy && !options.labels.empty())
    throw file_error(source, "only a .npy source takes labels");
  const bool names_columns =
      !options.target.empty() || !options.ignore.empty() || !options.categorical.empty();
  const bool has_columns = kind == SourceKind::table || kind == SourceKind::json_lines;
  if (names_columns && !has_columns) {
    throw file_error(source, "only a .csv or .tsv table has columns to name, such as a target");
  }
  const bool names_texts = !options.text.empty() || !options.response.empty() || !options.match.empty();
  if (names_texts && !has_columns)
    throw file_error(source, "only a table or a .jsonl file has columns of text to name");
  if (options.text.size() > 2) throw Error(text(option_text("text"), " names one text, or a pair of them"));
  if (!holds_text(kind) && !options.encoding.empty())
    throw file_error(source, "only a table or a text has an encoding");
  if (kind != SourceKind::photos && options.image_size)
    throw file_error(source, "only photos take ", option_text("image_size"));
  if (kind != SourceKind::table && options.date_order) throw file_error(source, "only a table has dates");
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    throw Error(text("the decimal mark must be '.' or ',', not '", *options.decimal, '\''));
  }
}

Blob open_source(const std::string& path, const std::string& encoding) {
  const Blob file = Blob::map_file(path);
  return encoding.empty() ? file : to_utf8(file, encoding);
}

}  // namespace graft
