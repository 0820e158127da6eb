#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "framework/io/table.h"

namespace graft {

/// Reads the numeric columns of one table, and works out its decimal mark where that matters.
///
/// "1,234" is ambiguous: it is 1234 if the mark is '.', and 1.234 if it is ','. "1,5" is a number only with
/// the mark ',', so it is a *proof* of that mark. Proofs in the same column count first, then those in the
/// table.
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
  /// For each decimal mark, the first cell that proves it.
  using Proofs = std::map<char, Proof>;

  static void gather_proofs(const TableColumn& column, Proofs& proofs);
  const Proofs& proofs_in_table();
  Proofs proofs_for(const TableColumn& column);
  char confirmed_trained_mark(const TableColumn& column, int64_t ambiguous_row);
  char guessed_mark(const TableColumn& column, int64_t ambiguous_row);
  char mark_for(const TableColumn& column, int64_t ambiguous_row);

  const Table& table_;
  std::optional<char> given_mark_;
  std::optional<char> trained_mark_;
  std::optional<char> assumed_mark_;
  std::optional<Proofs> proofs_in_table_;
};

}  // namespace graft
