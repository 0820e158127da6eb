#include "models/data/tables/column_kind.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include "models/data/tables/dates.h"
#include "models/data/tables/missing.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

using Cells = std::set<std::string_view>;

bool is_word(std::string_view cell) { return !quantity_in(cell) && !is_missing_number(cell); }

bool has_any(std::string_view cell, std::string_view signs) {
  return cell.find_first_of(signs) != std::string_view::npos;
}

// "PC 17599", "A/5", "12345-6789"
bool is_code(std::string_view word) {
  return has_any(word, "0123456789") &&
         has_any(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz/-");
}

// Ticket numbers, some of which are digits only. A lone code is more likely a slip of the finger.
bool are_codes(const Cells& words, const Cells& numbers) {
  const auto is_amount = [](std::string_view number) { return has_any(number, ".,-+%$"); };
  const auto codes = std::ranges::count_if(words, is_code);
  return codes >= 2 && 2 * codes >= std::ssize(words) && std::ranges::none_of(numbers, is_amount);
}

// "3+", "<5"
bool is_open_ended(std::string_view word) {
  if (word.ends_with('+')) return quantity_in(word.substr(0, word.size() - 1)).has_value();
  const size_t number = word.find_first_not_of("<>=");
  return number > 0 && number != std::string_view::npos && quantity_in(word.substr(number));
}

// "0", "1", "2", "3+": a few steps of a scale.
bool are_grades(const Cells& words, const Cells& numbers) {
  constexpr size_t most_grades = 20;
  return words.size() + numbers.size() <= most_grades && std::ranges::all_of(words, is_open_ended);
}

// All have a measure, and stand among words: next to "5k", "10m" need not be a length.
bool are_labels(const Cells& numbers) {
  return std::ranges::all_of(numbers,
                             [](std::string_view number) { return is_measure(quantity_in(number)->unit); });
}

}  // namespace

bool holds_only_numbers(const TableColumn& column) { return std::ranges::none_of(column.cells, is_word); }

bool is_numeric(const TableColumn& column) {
  int64_t numbers = 0;
  int64_t words = 0;
  for (const std::string& cell : column.cells) {
    if (quantity_in(cell)) {
      ++numbers;
    } else if (!is_missing_number(cell)) {
      ++words;
    }
  }
  return numbers >= words;
}

ColumnKind kind_of(const TableColumn& column) {
  if (holds_dates(column)) return ColumnKind::dates;
  if (holds_only_numbers(column)) return ColumnKind::numbers;
  if (!is_numeric(column)) return ColumnKind::text;

  // Mostly numbers, and some words: either mistakes, or a sign that the numbers are no amounts.
  Cells words;
  Cells numbers;
  for (const std::string& cell : column.cells) {
    if (is_missing_number(cell)) continue;
    Cells& alike = is_word(cell) ? words : numbers;
    alike.insert(cell);
  }
  const bool is_text = are_codes(words, numbers) || are_grades(words, numbers) || are_labels(numbers);
  return is_text ? ColumnKind::text : ColumnKind::numbers;
}

}  // namespace graft
