#include "models/data/tables/categories.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "models/data/tables/column_kind.h"
#include "models/data/tables/missing.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

/// "AA" for "EU", and "Aa" for "Fe".
std::string pattern_of(std::string_view word) {
  std::string pattern;
  for (char letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter = 'A';
    if (letter >= 'a' && letter <= 'z') letter = 'a';
    pattern += letter;
  }
  return pattern;
}

// "NA" is North America, Namibia or sodium if at least half of the other values are written as it is. "NO"
// does not count, since it is more often an answer than Norway.
bool looks_like_the_others(std::string_view marker, const std::set<std::string_view>& values) {
  if (category_key(marker, LetterCase::fold) != "na") return false;
  const auto is_region = [](std::string_view value) {
    const std::string key = category_key(value, LetterCase::fold);
    return key == "emea" || key == "apac" || key == "latam";
  };
  if (std::ranges::any_of(values, is_region)) return true;
  const auto alike = std::ranges::count_if(values, [&](std::string_view value) {
    return pattern_of(value) == pattern_of(marker) && category_key(value, LetterCase::fold) != "no";
  });
  return alike > 0 && 2 * alike >= std::ssize(values);
}

/// "3.0" and "-3,00" lose their zeros.
void strip_zero_fraction(std::string& key) {
  const size_t digits_start = key.starts_with('-') ? 1 : 0;
  const size_t digits_end = key.find_first_not_of(decimal_digits, digits_start);
  if (digits_end == digits_start || digits_end == std::string::npos) return;
  const std::string_view tail = std::string_view(key).substr(digits_end);
  if (tail == ".0" || tail == ",0" || tail == ".00" || tail == ",00") key.resize(digits_end);
}

/// Sorts numbers by their value, before words in alphabetical order. Spellings of equal rank are one
/// category.
std::tuple<double, std::string, std::string> rank_of(std::string_view spelling) {
  const std::string folded = category_key(spelling, LetterCase::fold);
  const double number = parse_written_number(folded, '.').value_or(INFINITY);
  return {number, folded, category_key(spelling, LetterCase::keep)};
}

class CategoryFinder {
 public:
  explicit CategoryFinder(std::span<const std::string> names) {
    for (int32_t id = 0; id < std::ssize(names); ++id) {
      exact_.emplace(category_key(names[id], LetterCase::keep), id);
      const auto [entry, is_new] = folded_.emplace(category_key(names[id], LetterCase::fold), id);
      if (!is_new) entry->second = unknown_category;  // "mw" could be "mW" or "MW".
    }
  }

  int32_t id_of(std::string_view cell) const {
    if (const auto found = exact_.find(category_key(cell, LetterCase::keep)); found != exact_.end())
      return found->second;
    if (is_missing(cell)) return missing_category;
    const auto found = folded_.find(category_key(cell, LetterCase::fold));
    return found == folded_.end() ? unknown_category : found->second;
  }

 private:
  std::map<std::string, int32_t> exact_;
  std::map<std::string, int32_t> folded_;
};

}  // namespace

std::string category_key(std::string_view cell, LetterCase letter_case) {
  // The case of a lone letter is often its meaning.
  if (std::string kept = plain_form(cell, LetterCase::keep); kept.size() == 1) return kept;
  std::string key = plain_form(cell, letter_case);
  strip_zero_fraction(key);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

std::set<std::string> missing_spellings(const TableColumn& column, KindFrom kind_from) {
  std::set<std::string_view> values(column.cells.begin(), column.cells.end());
  std::set<std::string> missing;
  for (const std::string_view cell : values) {
    if (is_missing(cell)) missing.emplace(cell);
  }
  for (const std::string& marker : missing) values.erase(marker);

  const bool takes_every_word = kind_from == KindFrom::user && !holds_only_numbers(column);
  const auto is_value = [&](const std::string& marker) {
    if (takes_every_word) return !category_key(marker, LetterCase::keep).empty();
    return looks_like_the_others(marker, values);
  };
  std::erase_if(missing, is_value);
  return missing;
}

std::vector<Category> find_categories(const TableColumn& column, std::span<const int64_t> rows,
                                      const std::set<std::string>& missing) {
  std::map<std::string_view, int64_t> count_of;
  for (const int64_t row : rows) ++count_of[column.cells[row]];

  std::map<std::tuple<double, std::string, std::string>, Category> by_rank;
  for (const auto& [spelling, count] : count_of) {
    if (missing.contains(std::string(spelling))) continue;
    Category& category = by_rank[rank_of(spelling)];
    const bool is_most_frequent = category.count == 0 || count > count_of.at(category.name);
    if (is_most_frequent) category.name = spelling;
    category.count += count;
    category.spellings.emplace_back(spelling);
  }
  std::vector<Category> categories;
  for (auto& [rank, category] : by_rank) categories.push_back(std::move(category));
  return categories;
}

std::vector<int32_t> category_ids(const TableColumn& column, std::span<const std::string> names) {
  const CategoryFinder finder(names);
  std::unordered_map<std::string_view, int32_t> known;
  std::vector<int32_t> ids;
  for (const std::string& cell : column.cells) {
    const auto [entry, is_new] = known.try_emplace(cell);
    if (is_new) entry->second = finder.id_of(cell);
    ids.push_back(entry->second);
  }
  return ids;
}

}  // namespace graft
