#include <algorithm>
#include <initializer_list>

#include <graft/base/parse_number.h>
#include <graft/io/unicode.h>
#include <graft/io/written_number.h>

namespace graft {
namespace {

using Affixes = std::initializer_list<std::string_view>;

constexpr std::string_view digits = "0123456789";

bool strip_prefix(std::string_view& words, Affixes prefixes) {
  const auto* found =
      std::ranges::find_if(prefixes, [&](std::string_view prefix) { return words.starts_with(prefix); });
  if (found != prefixes.end()) words.remove_prefix(found->size());
  return found != prefixes.end();
}

bool strip_suffix(std::string_view& words, Affixes suffixes) {
  const auto* found =
      std::ranges::find_if(suffixes, [&](std::string_view suffix) { return words.ends_with(suffix); });
  if (found != suffixes.end()) words.remove_suffix(found->size());
  return found != suffixes.end();
}

/// Takes the digits before the decimal mark. Group marks are dropped only if each has three digits after it.
std::string take_whole_part(std::string_view& words, char decimal_mark) {
  const auto digits_at_start = [](std::string_view rest) {
    return rest.substr(0, rest.find_first_not_of(digits));
  };
  std::string whole(digits_at_start(words));
  words.remove_prefix(whole.size());
  if (whole.empty() || whole.size() > 3 || whole.starts_with('0')) return whole;
  for (std::string_view rest = words; strip_prefix(rest, {decimal_mark == '.' ? "," : ".", " ", "'", "’"});) {
    const std::string_view group = digits_at_start(rest);
    if (group.size() != 3) break;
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

std::optional<double> parse_written_number(std::string_view cell, char decimal_mark) {
  const std::string plain = plain_form(cell, LetterCase::keep);
  std::string_view words = plain;
  const Affixes minus = {"-", "−"};
  const Affixes currency = {"$", "€", "£", "¥"};

  bool negative = words.starts_with('(') && words.ends_with(')');  // As accountants write a loss.
  if (negative) words = words.substr(1, words.size() - 2);
  negative = negative || strip_prefix(words, minus);
  if (strip_prefix(words, currency)) strip_prefix(words, {" "});
  negative = negative || strip_prefix(words, minus);
  if (!negative) strip_prefix(words, {"+"});
  const bool percent = strip_suffix(words, {"%"});
  if (percent || strip_suffix(words, currency)) strip_suffix(words, {" "});

  const std::optional<double> magnitude = parse_magnitude(words, decimal_mark);
  if (!magnitude) return std::nullopt;
  return (negative ? -*magnitude : *magnitude) / (percent ? 100 : 1);
}

}  // namespace graft
