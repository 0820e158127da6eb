#include "models/data/tables/written_number.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "framework/base/parse_number.h"
#include "framework/io/unicode.h"

namespace graft {
namespace {

using Affixes = std::initializer_list<std::string_view>;

constexpr auto currencies = std::to_array<std::string_view>(
    {"$",   "€",   "£",   "¥",   "₹",   "₩",   "₽",   "₺",   "₪",   "₫",   "₴",
     "₦",   "₱",   "฿",   "¢",   "US$", "R$",  "A$",  "C$",  "HK$", "USD", "EUR",
     "GBP", "JPY", "CNY", "INR", "CHF", "CAD", "AUD", "SEK", "BRL", "kr",  "zł"});

// No lone capitals: "12A" is a seat.
constexpr auto measures = std::to_array<std::string_view>(
    {"mg", "g",   "kg",  "oz", "lb",  "lbs", "mm",  "cm",   "m",   "km", "in", "ft", "mi", "ml",
     "mL", "l",   "ms",  "s",  "min", "h",   "mph", "km/h", "m/s", "°C", "°F", "mW", "kW", "MW",
     "Wh", "kWh", "MWh", "Hz", "kHz", "MHz", "GHz", "kB",   "KB",  "MB", "GB", "TB"});

/// Removes the first of the prefixes that the words start with, and returns it.
template <class Prefixes = Affixes>
std::optional<std::string_view> strip_prefix(std::string_view& words, const Prefixes& prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!words.starts_with(prefix)) continue;
    words.remove_prefix(prefix.size());
    return prefix;
  }
  return std::nullopt;
}

/// Removes all that follows the number, and returns it: "" if nothing does, and no value if it is no unit.
std::optional<std::string_view> strip_unit(std::string_view& words) {
  const size_t end = words.find_last_of("0123456789.,") + 1;
  std::string_view tail = words.substr(end);
  words = words.substr(0, end);
  strip_prefix(tail, {" "});
  if (tail.empty()) return "";
  if (tail == "%") return "%";
  if (const auto* found = std::ranges::find(currencies, tail); found != currencies.end()) return *found;
  if (const auto* found = std::ranges::find(measures, tail); found != measures.end()) return *found;
  return std::nullopt;
}

// The plain form of "10²" is "102".
bool has_superscript(std::string_view cell) {
  constexpr std::array<std::string_view, 10> raised{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  return std::ranges::any_of(
      raised, [&](std::string_view digit) { return cell.find(digit) != std::string_view::npos; });
}

std::string_view digits_at_start(std::string_view words) {
  return words.substr(0, words.find_first_not_of(decimal_digits));
}

/// Takes the digits before the decimal mark, without the marks between thousands: "1,234,567" gives
/// "1234567". It stops at a group that does not have three digits.
std::string take_whole_part(std::string_view& words, char decimal_mark) {
  constexpr size_t group_digits = 3;
  std::string whole(digits_at_start(words));
  words.remove_prefix(whole.size());
  if (whole.empty() || whole.size() > group_digits || whole.starts_with('0')) return whole;

  const std::string_view other_mark = decimal_mark == '.' ? "," : ".";
  std::string_view rest = words;
  while (strip_prefix(rest, {other_mark, " ", "'", "’"})) {
    const std::string_view group = digits_at_start(rest);
    if (group.size() != group_digits) break;
    whole += group;
    rest.remove_prefix(group.size());
    words = rest;
  }
  return whole;
}

std::optional<double> parse_magnitude(std::string_view words, char decimal_mark) {
  std::string plain = take_whole_part(words, decimal_mark);
  if (words.starts_with(decimal_mark)) {
    plain += '.';
    words.remove_prefix(1);
  }
  if (plain.empty() || words.starts_with('.')) return std::nullopt;
  return parse_number<double>(plain.append(words));
}

}  // namespace

bool is_currency(std::string_view unit) { return std::ranges::count(currencies, unit) > 0; }

bool is_measure(std::string_view unit) { return !unit.empty() && unit != "%" && !is_currency(unit); }

std::optional<Quantity> parse_quantity(std::string_view cell, char decimal_mark) {
  const std::string plain = plain_form(cell, LetterCase::keep);
  if (plain != cell && has_superscript(cell)) return std::nullopt;
  std::string_view words = plain;
  const Affixes minus = {"-", "−"};

  bool negative = words.starts_with('(') && words.ends_with(')');  // As accountants write a loss.
  if (negative) words = words.substr(1, words.size() - 2);
  negative = negative || strip_prefix(words, minus);

  std::optional<std::string_view> currency;
  if (digits_at_start(words).empty()) currency = strip_prefix(words, currencies);
  if (currency) strip_prefix(words, {" "});
  negative = negative || strip_prefix(words, minus);  // Both "-$5" and "$-5".
  if (!negative) strip_prefix(words, {"+"});

  const std::optional<std::string_view> unit = strip_unit(words);
  if (!unit || (currency && !unit->empty())) return std::nullopt;

  const std::optional<double> magnitude = parse_magnitude(words, decimal_mark);
  if (!magnitude) return std::nullopt;
  double value = negative ? -*magnitude : *magnitude;
  if (unit == "%") value /= 100;
  return Quantity{.value = value, .unit = currency.value_or(*unit)};
}

std::optional<Quantity> quantity_in(std::string_view cell) {
  const std::optional<Quantity> with_point = parse_quantity(cell, '.');
  return with_point ? with_point : parse_quantity(cell, ',');
}

std::optional<double> parse_written_number(std::string_view cell, char decimal_mark) {
  const std::optional<Quantity> quantity = parse_quantity(cell, decimal_mark);
  if (!quantity || is_measure(quantity->unit)) return std::nullopt;
  return quantity->value;
}

}  // namespace graft
