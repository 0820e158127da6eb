#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/table.h"
#include "framework/io/unicode.h"

namespace graft {

/// One of a text column's values, however it was typed.
struct Category {
  std::string name;  ///< Its most frequent spelling.
  int64_t count = 0;
  std::vector<std::string> spellings;
};

/// The same for all the ways in which people type one category: "male." and " male"; "3" and "3.0".
std::string category_key(std::string_view cell, LetterCase letter_case);

/// What says that a column holds categories: its cells, or the user's option `categorical`.
enum class KindFrom : uint8_t { cells, user };

/// The spellings that stand for no value in a column of categories. "NA" is a value among the likes of "EU".
/// Among words that the user calls categorical, only an empty cell is missing.
std::set<std::string> missing_spellings(const TableColumn& column, KindFrom kind_from);

/// The categories in these rows: numbers in rising order, then words alphabetically.
std::vector<Category> find_categories(const TableColumn& column, std::span<const int64_t> rows,
                                      const std::set<std::string>& missing);

inline constexpr int32_t missing_category = -1;
inline constexpr int32_t unknown_category = -2;

/// For each cell, the index of its category among the names. A cell in another letter case than any name
/// belongs to the only one that it could be.
std::vector<int32_t> category_ids(const TableColumn& column, std::span<const std::string> names);

}  // namespace graft
