#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/table.h"
#include "framework/io/unicode.h"
#include "models/data/tables/written_number.h"

// What the cells of a table mean: a number, a category, or nothing.

namespace graft {

/// Whether the cell is empty, or says "NA", "null" or the like.
bool is_missing(std::string_view cell);

/// Also "none" and dashes, which among words could be categories.
bool is_missing_number(std::string_view cell);

/// The cell as a number with either decimal mark.
std::optional<Quantity> quantity_in(std::string_view cell);

/// Whether at least half of the column's values are numbers.
bool is_numeric(const TableColumn& column);

/// The same for all the ways in which people type one category: "male." and " male"; "3" and "3.0".
std::string category_key(std::string_view cell, LetterCase letter_case);

/// "; 'NA' and '?' are read as missing", to end a note. Empty if none of these spellings shows.
std::string missing_remark(const std::set<std::string>& spellings);

/// Reads the numeric columns of one table.
class NumberReader {
 public:
  /// Without a `given_mark`, a number such as "1,234" is read with the `trained_mark` of a model, which the
  /// table's other numbers must not contradict. Without either, it is read as they suggest.
  NumberReader(const Table& table, std::optional<char> given_mark, std::optional<char> trained_mark = {})
      : table_(table), given_mark_(given_mark), trained_mark_(trained_mark) {}

  /// NaN where a cell is missing. Throws at a word, and at a number that could be read in two ways.
  std::vector<double> read(const TableColumn& column);

  /// The mark that was given, or the only one that the table proves, or the one that `read` had to assume.
  std::optional<char> table_mark();

 private:
  struct Proof {
    const TableColumn* column;
    int64_t row;
  };
  /// For each decimal mark, the first cell that is a number with no other.
  using Proofs = std::map<char, Proof>;

  static void gather_proofs(const TableColumn& column, Proofs& proofs);
  const Proofs& proofs_in_table();
  char mark_for(const TableColumn& column, int64_t ambiguous_row);

  const Table& table_;
  std::optional<char> given_mark_;
  std::optional<char> trained_mark_;
  std::optional<char> assumed_mark_;
  std::optional<Proofs> proofs_in_table_;
};

}  // namespace graft
