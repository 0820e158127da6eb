#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/error.h"
#include "framework/io/blob.h"

namespace graft {

struct TableColumn {
  std::string name;  ///< Empty for a first column of row labels.
  std::vector<std::string> cells;
};

/// The cells of a CSV file, as text.
struct Table {
  std::string file;
  char separator = ',';
  int64_t header_line = 1;
  std::vector<TableColumn> columns;
  std::vector<int64_t> lines;        ///< Where each row is in the file.
  std::vector<int64_t> empty_lines;  ///< Where the empty rows below the header are, which are passed over.

  int64_t rows() const { return std::ssize(lines); }

  /// The column of this name, or else the only one with the same `name_key`. Throws if there is none.
  const TableColumn& column(std::string_view name) const;

  /// The same for each of these names.
  std::set<const TableColumn*> columns_named(std::span<const std::string> names) const;

  /// "line 1 has 'mass', 'site'"
  std::string header_in_words() const;

  /// Removes the rows that are not marked.
  void keep_rows(const std::vector<bool>& kept);

  /// "FILE: line 7, column 'mass': 'heavy' CAUSE"
  Error cell_error(const TableColumn& column, int64_t row, std::string_view cause) const;
};

/// The same for names that differ only in letter case, or in spaces, hyphens and underscores.
std::string name_key(std::string_view name);

enum class TableOf : bool {
  values,  ///< "e" and an accent become "é" (NFC).
  /// Accents are left to the tokenizer. If there is only one column, its texts need no quotes for their
  /// commas, and "" is an empty text.
  texts,
};

/// What `read_table` throws if no line has any of the expected names.
class NoHeader : public Error {
 public:
  explicit NoHeader(const Error& cause) : Error(cause) {}
};

/// Reads a UTF-8 table with commas, semicolons, tabs or bars between its cells. The header is the line that
/// has the most of the `expected` column names, which also settles the separator. Lines above it and empty
/// rows are passed over. Throws if no line has any of the names, or if a row does not fit the header.
Table read_table(const Blob& file, std::span<const std::string> expected, TableOf contents = TableOf::values);

}  // namespace graft
