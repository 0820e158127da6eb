#include "models/data/tables/number_reader.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/missing.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

std::optional<double> value_of(std::string_view cell, char decimal_mark) {
  const std::optional<Quantity> quantity = parse_quantity(cell, decimal_mark);
  return quantity ? std::optional(quantity->value) : std::nullopt;
}

/// A cell read with each decimal mark.
struct Readings {
  explicit Readings(std::string_view cell) : with_point(value_of(cell, '.')) {
    const bool has_mark = cell.find_first_of(".,") != std::string_view::npos;
    with_comma = has_mark ? value_of(cell, ',') : with_point;
  }

  bool is_number() const { return with_point || with_comma; }
  bool is_ambiguous() const { return with_point && with_comma && with_point != with_comma; }
  bool is_proof() const { return with_point.has_value() != with_comma.has_value(); }

  /// NaN if the cell is no number. The mark counts only if the cell is ambiguous.
  double value(std::optional<char> mark) const {
    const bool uses_comma = is_ambiguous() ? mark == ',' : !with_point;
    return uses_comma ? with_comma.value_or(NAN) : *with_point;
  }

  std::optional<double> with_point;
  std::optional<double> with_comma;
};

}  // namespace

void NumberReader::gather_proofs(const TableColumn& column, Proofs& proofs) {
  for (int64_t row = 0; row < std::ssize(column.cells); ++row) {
    const Readings readings(column.cells[row]);
    if (!readings.is_proof()) continue;
    const char mark = readings.with_point ? '.' : ',';
    proofs.try_emplace(mark, Proof{.column = &column, .row = row});
  }
}

const NumberReader::Proofs& NumberReader::proofs_in_table() {
  if (proofs_in_table_) return *proofs_in_table_;
  Proofs& proofs = proofs_in_table_.emplace();
  for (const TableColumn& column : table_.columns) {
    if (is_numeric(column)) gather_proofs(column, proofs);
  }
  return proofs;
}

std::optional<char> NumberReader::table_mark() {
  if (given_mark_) return given_mark_;
  const Proofs& proofs = proofs_in_table();
  return proofs.size() == 1 ? proofs.begin()->first : assumed_mark_;
}

NumberReader::Proofs NumberReader::proofs_for(const TableColumn& column) {
  Proofs proofs;
  gather_proofs(column, proofs);
  return proofs.empty() ? proofs_in_table() : proofs;
}

char NumberReader::confirmed_trained_mark(const TableColumn& column, int64_t ambiguous_row) {
  Proofs against = proofs_for(column);
  against.erase(*trained_mark_);
  if (against.empty()) return *trained_mark_;

  const auto& [mark, proof] = *against.begin();
  const std::string witness = text(in_quotes(proof.column->cells[proof.row]), " on line ",
                                   table_.lines[proof.row], ", column ", in_quotes(proof.column->name));
  throw table_.cell_error(
      column, ambiguous_row,
      text("could be a fraction or thousands: the model was trained with the decimal mark '", *trained_mark_,
           "', but ", witness, " implies '", mark, "'; correct that cell, or give ", option_text("decimal")));
}

char NumberReader::guessed_mark(const TableColumn& column, int64_t ambiguous_row) {
  const Proofs proofs = proofs_for(column);
  if (proofs.size() == 1) return proofs.begin()->first;

  // Programs write "1.234" for a fraction. Only where spreadsheets use semicolons is it a thousand.
  const auto has_comma = [](const std::string& cell) { return cell.find(',') != std::string::npos; };
  if (proofs.empty() && table_.separator != ';' && std::ranges::none_of(column.cells, has_comma))
    return assumed_mark_.emplace('.');
  throw table_.cell_error(column, ambiguous_row,
                          "could be a fraction or thousands; give the decimal mark, '.' or ','");
}

char NumberReader::mark_for(const TableColumn& column, int64_t ambiguous_row) {
  return trained_mark_ ? confirmed_trained_mark(column, ambiguous_row) : guessed_mark(column, ambiguous_row);
}

std::vector<double> NumberReader::read(const TableColumn& column) {
  std::optional<char> mark = given_mark_;
  std::vector<double> numbers;
  for (int64_t row = 0; row < table_.rows(); ++row) {
    const Readings readings(column.cells[row]);
    if (!readings.is_number() && !is_missing_number(column.cells[row])) {
      throw table_.cell_error(
          column, row,
          "is not a number; correct it, leave it empty, or train with the column as categorical");
    }
    if (readings.is_ambiguous() && !mark) mark = mark_for(column, row);
    numbers.push_back(readings.value(mark));
  }
  return numbers;
}

}  // namespace graft
