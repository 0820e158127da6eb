#include "framework/io/csv.h"

#include <algorithm>

namespace graft {
namespace {

std::string_view without_leading_spaces(std::string_view words) {
  return words.substr(std::min(words.find_first_not_of(' '), words.size()));
}

bool could_be_formula(std::string_view words) {
  words = without_leading_spaces(words);
  if (words.find_first_of("=+-@\t\r\n") != 0) return false;
  const bool is_signed_number = words.size() > 1 && words.find_first_of("+-") == 0 &&
                                words.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  return !is_signed_number;
}

}  // namespace

std::optional<CsvRecord> CsvReader::next() {
  if (rest_.empty()) return std::nullopt;
  CsvRecord record{.line = line_};
  while (true) {
    rest_ = without_leading_spaces(rest_);
    record.cells.push_back(rest_.starts_with('"') ? take_quoted(record)
                                                  : std::string(take_until_delimiter()));
    if (rest_.empty()) return record;
    const char delimiter = rest_.front();
    rest_.remove_prefix(1);
    if (delimiter == '\n') break;
  }
  ++line_;
  return record;
}

std::string_view CsvReader::take_until_delimiter() {
  const auto end =
      std::ranges::find_if(rest_, [&](char letter) { return letter == separator_ || letter == '\n'; });
  const std::string_view cell(rest_.begin(), end);
  rest_.remove_prefix(cell.size());
  return cell.substr(0, cell.find_last_not_of(' ') + 1);
}

std::string CsvReader::take_quoted(CsvRecord& record) {
  record.has_quotes = true;
  std::string cell;
  while (true) {
    const size_t quote = rest_.find('"', 1);
    if (quote == std::string_view::npos) {
      record.fault = "a quote is never closed";
      rest_ = {};
      return cell;
    }
    cell += rest_.substr(1, quote - 1);
    rest_.remove_prefix(quote + 1);
    if (!rest_.starts_with('"')) break;
    cell += '"';
  }
  line_ += std::ranges::count(cell, '\n');
  if (!take_until_delimiter().empty())
    record.fault = "text follows a closing quote; double any quote inside a cell";
  return cell;
}

std::string csv_text_cell(std::string_view words) {
  std::string cell = could_be_formula(words) ? "'" : "";
  for (const char letter : words) cell.append(letter == '"' ? 2 : 1, letter);
  // Semicolons and tabs too: some spreadsheets split at them.
  return words.find_first_of(",;\t\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace graft
