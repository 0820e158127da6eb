#include "models/data/encoder_texts/text_table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/text/json_records.h"

namespace graft {
namespace {

TextTable table_of_cells(const Blob& file, const std::vector<std::string>& columns,
                         const std::string& advice) {
  TextTable texts;
  try {
    texts.table = read_table(file, columns, Accents::keep);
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
    table.columns[0].cells.emplace_back(words);
    table.lines.push_back(number);
  }
  // A reader may expect the result of line n in row n.
  const int64_t passed_over = table.rows() == 0 ? 0 : table.lines.back() - table.rows();
  if (passed_over > 0)
    texts.notes.push_back(text(table.file, ": blank lines are passed over: ", passed_over));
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

void leave_out_rows(TextTable& texts, const std::vector<bool>& kept, const std::string& which) {
  Table& table = texts.table;
  const int64_t dropped = std::count(kept.begin(), kept.end(), false);
  if (dropped == 0) return;
  if (dropped == table.rows()) throw file_error(table.file, "has only rows ", which);
  const int64_t first = std::find(kept.begin(), kept.end(), false) - kept.begin();
  texts.notes.push_back(text(table.file, ": rows ", which, " are left out: ", dropped, ", the first on line ",
                             table.lines[first]));
  table.keep_rows(kept);
}

}  // namespace graft
