#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Steps through UTF-8. A text is checked once, and then read without checks.

namespace graft::tokenization {

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

constexpr bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

constexpr bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

struct Character {
  char32_t code = 0;
  size_t length = 0;  ///< In bytes.
};

/// Needs valid text, and `at` at the start of a character.
inline Character character_at(std::string_view valid, size_t at) {
  const auto lead = static_cast<unsigned char>(valid[at]);
  if (lead < 0x80) return {.code = lead, .length = 1};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  char32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) code = code << 6U | (valid[at + i] & 0x3FU);
  return {.code = code, .length = length};
}

/// Needs valid text, and `end` at the end of a character.
inline Character character_before(std::string_view valid, size_t end) {
  size_t at = end - 1;
  while (is_continuation(valid[at])) --at;
  return character_at(valid, at);
}

size_t count_characters(std::string_view valid);

std::string utf8_of(char32_t code);

/// Where the first bytes start that make no character.
std::optional<size_t> first_invalid_byte(std::string_view bytes);

/// Removes the characters from `bytes` and returns them, with U+FFFD for bytes that can make none. Only the
/// beginning of a last character stays behind.
std::string take_whole_characters(std::string& bytes);

}  // namespace graft::tokenization
