#pragma once

#include <optional>
#include <string_view>

namespace graft {

inline constexpr std::string_view decimal_digits = "0123456789";

/// The value of a number as people write it, with '.' or ',' as its decimal mark: "-1.5e3", "1,234.5",
/// "1 234", "$12", "(12)" or "12%". Nothing unless it is finite and its digits are grouped as thousands are.
std::optional<double> parse_written_number(std::string_view cell, char decimal_mark);

struct Quantity {
  double value = 0;
  std::string_view unit;  ///< "%", a currency, a measure such as "kg", or empty. It points at a constant.
};

/// The same with its unit, which may also be one of the common measures: "12 kg".
std::optional<Quantity> parse_quantity(std::string_view cell, char decimal_mark);

/// The same with either decimal mark, to tell whether a cell is a number and what its unit is.
std::optional<Quantity> quantity_in(std::string_view cell);

bool is_currency(std::string_view unit);

/// Whether it is a unit, and neither "%" nor a currency.
bool is_measure(std::string_view unit);

}  // namespace graft
