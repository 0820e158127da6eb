#include "cli/byte_size.h"

#include <cctype>
#include <cmath>
#include <string>

#include "framework/base/parse_number.h"

namespace graft::cli {

std::optional<int64_t> parse_byte_size(std::string_view words) {
  constexpr std::string_view prefixes = "KMGT";
  constexpr double beyond_any_machine = 1e18;

  std::string rest;
  for (const unsigned char letter : words) {
    if (letter != ' ') rest += static_cast<char>(std::toupper(letter));
  }
  const auto take_last = [&](char letter) {
    const bool is_there = rest.ends_with(letter);
    if (is_there) rest.pop_back();
    return is_there;
  };
  take_last('B');
  const bool is_binary = take_last('I');
  size_t power = 0;
  for (size_t i = 0; i < prefixes.size() && power == 0; ++i) {
    if (take_last(prefixes[i])) power = i + 1;
  }

  const double bytes = parse_number<double>(rest).value_or(0) * std::pow(is_binary ? 1024 : 1000, power);
  const bool is_size = bytes >= 1 && bytes < beyond_any_machine && (power > 0 || !is_binary);
  return is_size ? std::optional<int64_t>(std::llround(bytes)) : std::nullopt;
}

}  // namespace graft::cli
