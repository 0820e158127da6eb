#include "models/data/encoder_texts/text_table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/text/json_records.h"

namespace graft {
namespace {

// Many .tsv files are written without quoting. A text that starts with a quote then takes in the rows below.
void note_joined_rows(TextTable& texts) {
  const Table& table = texts.table;
  if (table.separator != '\t') return;
  const auto holds_rows = [](const std::string& cell) {
    return cell.find('\n') != std::string::npos && cell.find('\t') != std::string::npos;
  };
  for (const TableColumn& column : table.columns) {
    const auto joined = std::ranges::find_if(column.cells, holds_rows);
    if (joined == column.cells.end()) continue;
    texts.notes.push_back(text(table.file, ": line ", table.lines[joined - column.cells.begin()],
                               ": a quote makes one cell of several lines with tabs; if they are rows, put "
                               "each text that has quotes in quotes, and double its own"));
  }
}

TextTable table_of_cells(const Blob& file, const std::vector<std::string>& columns,
                         const std::string& advice) {
  TextTable texts;
  try {
    texts.table = read_table(file, columns, TableOf::texts);
  } catch (const NoHeader& fault) {
    throw Error(fault.what() + advice);
  }
  const Table& table = texts.table;
  try {
    table.columns_named(columns);
  } catch (const Error& fault) {
    throw Error(fault.what() + advice);
  }
  texts.header = table.header_in_words();
  if (table.header_line > 1)
    texts.notes.push_back(text(table.file, ": the table starts on line ", table.header_line));
  note_joined_rows(texts);
  return texts;
}

TextTable table_of_records(const Blob& file, const std::vector<std::string>& keys,
                           const std::string& advice) {
  TextTable texts{.table = {.file = file.name()}};
  Table& table = texts.table;
  std::set<std::string> unseen(keys.begin(), keys.end());
  for (const std::string& key : unseen) table.columns.push_back({.name = key});

  const Blob contents = checked_text(file);
  for (const auto& [number, words] : filled_lines(contents.bytes())) {
    try {
      const JsonLine members = read_json_record(words);
      if (table.rows() == 0) texts.header = text("line ", number, " has ", keys_in_words(members));
      for (TableColumn& column : table.columns) {
        const bool is_given = members.contains(column.name);
        column.cells.push_back(is_given ? text_named(members, column.name) : "");
        if (is_given) unseen.erase(column.name);
      }
    } catch (const Error& fault) {
      throw file_error(file.name(), "line ", number, ": ", fault.what());
    }
    table.lines.push_back(number);
  }
  if (table.rows() > 0 && !unseen.empty())
    throw file_error(file.name(), "no record has ", in_quotes(*unseen.begin()), "; ", texts.header, advice);
  return texts;
}

TextTable table_of_lines(const Blob& file, const std::string& column) {
  TextTable texts{.table = {.file = file.name(), .columns = {{.name = column}}}};
  Table& table = texts.table;
  const Blob contents = checked_text(file);
  for (const auto& [number, words] : filled_lines(contents.bytes())) {
    const int64_t previous = table.lines.empty() ? 0 : table.lines.back();
    for (int64_t blank = previous + 1; blank < number; ++blank) table.empty_lines.push_back(blank);
    table.columns[0].cells.emplace_back(words);
    table.lines.push_back(number);
  }
  return texts;
}

}  // namespace

TextTable read_text_table(const Blob& file, SourceKind kind, const std::vector<std::string>& columns,
                          const std::string& advice) {
  TextTable texts;
  if (kind == SourceKind::table) {
    texts = table_of_cells(file, columns, advice);
  } else if (kind == SourceKind::json_lines) {
    texts = table_of_records(file, columns, advice);
  } else {
    texts = table_of_lines(file, columns.at(0));
  }
  if (texts.table.rows() == 0) throw file_error(file.name(), "has no texts");
  return texts;
}

void note_empty_lines(TextTable& texts) {
  const Table& table = texts.table;
  const auto shifts_a_row = [&](int64_t line) { return line < table.lines.back(); };
  const int64_t count = std::ranges::count_if(table.empty_lines, shifts_a_row);
  if (count == 0) return;
  texts.notes.push_back(text(table.file, ": empty rows are passed over, and get no result: ", count,
                             ", the first on line ", table.empty_lines.front()));
}

void leave_out_rows(TextTable& texts, const std::vector<bool>& kept, const std::string& which) {
  Table& table = texts.table;
  const int64_t dropped = std::count(kept.begin(), kept.end(), false);
  if (dropped == 0) return;
  if (dropped == table.rows()) throw file_error(table.file, "has only rows ", which, " so none is left");
  const int64_t first = std::find(kept.begin(), kept.end(), false) - kept.begin();
  texts.notes.push_back(text(table.file, ": rows ", which, " are left out: ", dropped, ", the first on line ",
                             table.lines[first]));
  table.keep_rows(kept);
}

}  // namespace graft
