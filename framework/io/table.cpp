#include "framework/io/table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/io/csv.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"

namespace graft {
namespace {

constexpr int max_header_record = 100;  // Titles and remarks above a table are shorter.

bool is_blank(const std::string& cell) { return cell.find_first_not_of(" \t\n") == std::string::npos; }

int64_t filled_cells(const CsvRecord& record) {
  return std::ssize(record.cells) - std::ranges::count_if(record.cells, is_blank);
}

/// A record that may be the header, and the reader that goes on after it.
struct Header {
  CsvRecord record;
  CsvReader rest;
  char separator;
  int64_t matches = 0;              ///< How many of the expected names it has.
  bool is_split_like_next = false;  ///< Into several cells, and as many as the record below it.
};

bool splits_alike(const CsvRecord& record, CsvReader rest) {
  const std::optional<CsvRecord> next = rest.next();
  return record.cells.size() > 1 && next && next->cells.size() == record.cells.size();
}

// A title can be a column's name too, but it fills far fewer cells than the header.
bool beats(const Header& later, const Header& earlier) {
  if (later.matches != earlier.matches) return later.matches > earlier.matches;
  // At the wrong separator, a text such as "call, text, write" has a column's name too.
  if (later.separator != earlier.separator && later.is_split_like_next != earlier.is_split_like_next)
    return later.is_split_like_next;
  return filled_cells(later.record) >= std::max<int64_t>(1, 2 * filled_cells(earlier.record));
}

// A header of one column fits them all, and then the first is taken.
std::string_view separators_to_try(const Blob& file) {
  const bool is_tsv = file.name().ends_with(".tsv") || file.name().ends_with(".TSV");
  return is_tsv ? "\t,;|" : ",;\t|";
}

Header find_header(std::string_view contents, std::span<const std::string> expected,
                   std::string_view separators) {
  std::set<std::string> expected_keys;
  for (const std::string& name : expected) expected_keys.insert(name_key(name));
  Header best{.rest = CsvReader({}, ','), .separator = ','};
  for (const char separator : separators) {
    CsvReader reader(contents, separator);
    for (int tried = 0; tried < max_header_record; ++tried) {
      const std::optional<CsvRecord> record = reader.next();
      if (!record) break;
      std::set<std::string> found;
      for (const std::string& cell : record->cells) {
        if (const std::string key = name_key(cell); expected_keys.contains(key)) found.insert(key);
      }
      const Header candidate{.record = *record,
                             .rest = reader,
                             .separator = separator,
                             .matches = std::ssize(found),
                             .is_split_like_next = !found.empty() && splits_alike(*record, reader)};
      if (beats(candidate, best)) best = candidate;
    }
  }
  return best;
}

Error no_such_column(const Table& table, std::string_view name) {
  return file_error(table.file, "has no column ", in_quotes(name), "; ", table.header_in_words());
}

bool has_several_columns(CsvReader rows) {
  while (const std::optional<CsvRecord> record = rows.next()) {
    if (!std::all_of(record->cells.begin() + 1, record->cells.end(), is_blank)) return true;
  }
  return false;
}

void add_row(Table& table, CsvRecord record, bool is_list_of_texts) {
  if (!record.fault.empty()) throw file_error(table.file, "line ", record.line, ": ", record.fault);
  // pandas writes "" for an empty text, so that it is not taken for a blank line.
  const bool is_empty_text = is_list_of_texts && record.has_quotes;
  if (filled_cells(record) == 0 && !is_empty_text) return table.empty_lines.push_back(record.line);
  std::vector<std::string>& cells = record.cells;
  const size_t width = table.columns.size();
  const size_t found = cells.size();
  while (cells.size() > width && is_blank(cells.back())) cells.pop_back();
  if (cells.size() != width) {
    throw file_error(table.file, "line ", record.line, " has ", found, found == 1 ? " cell" : " cells",
                     ", and the header on line ", table.header_line, " has ", width,
                     found > width ? "; put a cell that holds the separator in quotes"
                                   : "; it starts with " + in_quotes(cells[0]));
  }
  for (size_t index = 0; index < width; ++index)
    table.columns[index].cells.push_back(std::move(cells[index]));
  table.lines.push_back(record.line);
}

void check_names(const Table& table) {
  std::set<std::string_view> names;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const auto& [name, cells] = table.columns[index];
    if (name.empty() && index > 0 && !std::ranges::all_of(cells, is_blank)) {
      throw file_error(table.file, "line ", table.header_line, ": column ", index + 1,
                       " has values but no name");
    }
    if (!name.empty() && !names.insert(name).second) {
      throw file_error(table.file, "line ", table.header_line, ": two columns are named ", in_quotes(name));
    }
  }
}

template <class Item>
void keep_marked(std::vector<Item>& items, const std::vector<bool>& kept) {
  std::vector<Item> remaining;
  for (size_t row = 0; row < items.size(); ++row) {
    if (kept[row]) remaining.push_back(std::move(items[row]));
  }
  items = std::move(remaining);
}

}  // namespace

const TableColumn& Table::column(std::string_view name) const {
  if (const auto exact = std::ranges::find(columns, name, &TableColumn::name); exact != columns.end())
    return *exact;
  const std::string key = name_key(name);
  const TableColumn* similar = nullptr;
  for (const TableColumn& candidate : columns) {
    if (name_key(candidate.name) != key) continue;
    if (similar != nullptr) {
      throw file_error(file, "both ", in_quotes(similar->name), " and ", in_quotes(candidate.name),
                       " could be the column ", in_quotes(name));
    }
    similar = &candidate;
  }
  if (similar == nullptr) throw no_such_column(*this, name);
  return *similar;
}

std::set<const TableColumn*> Table::columns_named(std::span<const std::string> names) const {
  std::set<const TableColumn*> named;
  for (const std::string& name : names) named.insert(&column(name));
  return named;
}

std::string Table::header_in_words() const {
  constexpr size_t most_shown = 30;
  const size_t shown = std::min(columns.size(), most_shown);
  const auto name_of = [](const TableColumn& column) { return in_quotes(column.name); };
  return text("line ", header_line, " has ", join(std::span(columns).first(shown), ", ", name_of),
              shown < columns.size() ? ", ..." : "");
}

void Table::keep_rows(const std::vector<bool>& kept) {
  for (TableColumn& column : columns) keep_marked(column.cells, kept);
  keep_marked(lines, kept);
}

Error Table::cell_error(const TableColumn& column, int64_t row, std::string_view cause) const {
  return file_error(file, "line ", lines[row], ", column ", in_quotes(column.name), ": ",
                    in_quotes(column.cells[row]), ' ', cause);
}

std::string name_key(std::string_view name) {
  std::string key = plain_form(name, LetterCase::fold);
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return key;
}

Table read_table(const Blob& file, std::span<const std::string> expected, TableOf contents) {
  if (expected.empty()) throw file_error(file.name(), "cannot find the header without a column's name");
  const bool holds_texts = contents == TableOf::texts;
  const Blob characters = holds_texts ? checked_text(file) : Blob(file.name(), read_text(file));
  Header header = find_header(characters.bytes(), expected, separators_to_try(file));
  if (header.record.cells.empty()) throw file_error(file.name(), "is empty");

  Table table{.file = file.name(), .separator = header.separator, .header_line = header.record.line};
  for (const std::string& cell : header.record.cells)
    table.columns.push_back({.name = plain_form(cell, LetterCase::keep)});
  while (!table.columns.empty() && table.columns.back().name.empty()) table.columns.pop_back();
  if (header.matches == 0) throw NoHeader(no_such_column(table, expected.front()));
  if (!header.record.fault.empty())
    throw file_error(table.file, "line ", table.header_line, ": ", header.record.fault);

  const bool is_list_of_texts = holds_texts && table.columns.size() == 1;
  // A spreadsheet that separates by semicolons puts no quotes around commas, and one column does not show it.
  const bool shows_separator = header.record.cells.size() > 1;
  if (is_list_of_texts && !shows_separator && has_several_columns(header.rest)) header.rest.stop_splitting();
  while (std::optional<CsvRecord> record = header.rest.next())
    add_row(table, std::move(*record), is_list_of_texts);
  check_names(table);
  std::erase_if(table.columns, [](const TableColumn& column) {
    return column.name.empty() && std::ranges::all_of(column.cells, is_blank);
  });
  return table;
}

}  // namespace graft
