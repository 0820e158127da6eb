#include "models/data/tables/cells.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

std::optional<double> value_of(std::string_view cell, char decimal_mark) {
  const std::optional<Quantity> quantity = parse_quantity(cell, decimal_mark);
  return quantity ? std::optional(quantity->value) : std::nullopt;
}

/// A cell read with each decimal mark.
struct Readings {
  explicit Readings(std::string_view cell)
      : with_point(value_of(cell, '.')),
        with_comma(cell.find_first_of(".,") == std::string_view::npos ? with_point : value_of(cell, ',')) {}

  bool is_number() const { return with_point || with_comma; }
  bool is_ambiguous() const { return with_point && with_comma && with_point != with_comma; }

  std::optional<double> with_point;
  std::optional<double> with_comma;
};

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> markers{"",    "na",   "n/a", "#n/a", "<na>",
                                                    "nan", "null", "\\n", "?"};
  return std::ranges::count(markers, plain_form(cell, LetterCase::fold)) > 0;
}

bool is_missing_number(std::string_view cell) {
  const std::string plain = plain_form(cell, LetterCase::fold);
  return is_missing(plain) || plain == "none" || plain == "-" || plain == "–" || plain == "—" || plain == ".";
}

std::optional<Quantity> quantity_in(std::string_view cell) {
  const std::optional<Quantity> with_point = parse_quantity(cell, '.');
  return with_point ? with_point : parse_quantity(cell, ',');
}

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

std::string missing_remark(const std::set<std::string>& spellings) {
  std::vector<std::string> shown;
  for (const std::string& spelling : spellings) {
    if (!plain_form(spelling, LetterCase::keep).empty()) shown.push_back(in_quotes(spelling));
  }
  if (shown.empty()) return "";
  return text("; ", join(shown, " and "), shown.size() == 1 ? " is" : " are", " read as missing");
}

std::string category_key(std::string_view cell, LetterCase letter_case) {
  // The case of a lone letter is often its meaning.
  if (std::string kept = plain_form(cell, LetterCase::keep); kept.size() == 1) return kept;
  std::string key = plain_form(cell, letter_case);
  const size_t sign = key.starts_with('-') ? 1 : 0;
  const size_t whole_end = key.find_first_not_of("0123456789", sign);
  const std::string_view tail = std::string_view(key).substr(std::min(whole_end, key.size()));
  if (whole_end > sign && (tail == ".0" || tail == ",0" || tail == ".00" || tail == ",00"))
    key.resize(whole_end);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

void NumberReader::gather_proofs(const TableColumn& column, Proofs& proofs) {
  for (int64_t row = 0; row < std::ssize(column.cells); ++row) {
    const Readings readings(column.cells[row]);
    if (readings.with_point.has_value() != readings.with_comma.has_value())
      proofs.try_emplace(readings.with_point ? '.' : ',', Proof{&column, row});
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

char NumberReader::mark_for(const TableColumn& column, int64_t ambiguous_row) {
  Proofs proofs;
  gather_proofs(column, proofs);
  if (proofs.empty()) proofs = proofs_in_table();
  if (trained_mark_) {
    proofs.erase(*trained_mark_);
    if (proofs.empty()) return *trained_mark_;
    const auto& [mark, proof] = *proofs.begin();
    throw table_.cell_error(
        column, ambiguous_row,
        text("could be a fraction or thousands: the model was trained with the decimal mark '",
             *trained_mark_, "', but ", in_quotes(proof.column->cells[proof.row]), " on line ",
             table_.lines[proof.row], ", column ", in_quotes(proof.column->name), " implies '", mark,
             "'; correct that cell, or give ", option_text("decimal")));
  }
  if (proofs.size() == 1) return proofs.begin()->first;

  // Programs write "1.234" for a fraction. Only where spreadsheets use semicolons is it a thousand.
  const auto has_comma = [](const std::string& cell) { return cell.find(',') != std::string::npos; };
  if (proofs.empty() && table_.separator != ';' && std::ranges::none_of(column.cells, has_comma))
    return assumed_mark_.emplace('.');
  throw table_.cell_error(column, ambiguous_row,
                          "could be a fraction or thousands; give the decimal mark, '.' or ','");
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
    const bool use_comma = readings.is_ambiguous() ? mark == ',' : !readings.with_point;
    numbers.push_back((use_comma ? readings.with_comma : readings.with_point).value_or(NAN));
  }
  return numbers;
}

}  // namespace graft
