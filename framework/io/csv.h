#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

struct CsvRecord {
  int64_t line = 0;  ///< Where it starts, from 1.
  std::vector<std::string> cells;
  bool has_quotes = false;
  std::string_view fault;  ///< What is wrong with its quotes, if anything.
};

/// Splits text whose lines end in "\n" into records, as RFC 4180 says. Spaces around a cell are dropped, and
/// a quote inside an unquoted cell is text.
class CsvReader {
 public:
  /// The text must outlive the reader.
  CsvReader(std::string_view contents, char separator) : rest_(contents), separator_(separator) {}

  std::optional<CsvRecord> next();

  /// From here on, each record is one cell.
  void stop_splitting() { separator_ = '\n'; }

 private:
  std::string_view take_until_delimiter();
  std::string take_quoted(CsvRecord& record);

  std::string_view rest_;
  char separator_;
  int64_t line_ = 1;
};

/// A cell of a comma-separated file that a spreadsheet shows as text: what it would take for a formula gets
/// an apostrophe in front.
std::string csv_text_cell(std::string_view words);

}  // namespace graft
