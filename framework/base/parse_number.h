#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace graft {

/// The number, if the whole text is one that the type can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view words) {
  Number number{};
  const char* const last = std::to_address(words.end());
  const auto [end, fault] = std::from_chars(std::to_address(words.begin()), last, number);
  return fault == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

}  // namespace graft
