#include "models/data/tokenizer/utf8.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include <utf8proc.h>

namespace graft::tokenization {
namespace {

/// The bytes that are a character, or as much of one as there is.
struct ByteSequence {
  size_t length = 1;
  bool is_whole = false;
  bool is_unfinished = false;  ///< The bytes end too early, but are right so far.
};

ByteSequence sequence_at(std::string_view bytes, size_t at) {
  const auto lead = static_cast<unsigned char>(bytes[at]);
  if (lead < 0x80) return {.is_whole = true};
  if (lead < 0xC2 || lead > 0xF4) return {};
  const size_t needed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;

  // Limits on the second byte rule out overlong forms, surrogates and all past U+10FFFF.
  const int lowest_second = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest_second = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t length = 1; length < needed; ++length) {
    if (at + length == bytes.size()) return {.length = length, .is_unfinished = true};
    const auto byte = static_cast<unsigned char>(bytes[at + length]);
    const bool fits =
        length == 1 ? byte >= lowest_second && byte <= highest_second : is_continuation(bytes[at + length]);
    if (!fits) return {.length = length};
  }
  return {.length = needed, .is_whole = true};
}

}  // namespace

size_t count_characters(std::string_view valid) {
  return valid.size() - std::ranges::count_if(valid, is_continuation);
}

std::string utf8_of(char32_t code) {
  std::array<uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  return {reinterpret_cast<const char*>(bytes.data()), static_cast<size_t>(length)};
}

std::optional<size_t> first_invalid_byte(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    if (is_ascii(bytes[at])) {
      ++at;
      continue;
    }
    const ByteSequence sequence = sequence_at(bytes, at);
    if (!sequence.is_whole) return at;
    at += sequence.length;
  }
  return std::nullopt;
}

std::string take_whole_characters(std::string& bytes) {
  std::string characters;
  size_t at = 0;
  while (at < bytes.size()) {
    const ByteSequence sequence = sequence_at(bytes, at);
    if (sequence.is_unfinished) break;
    characters +=
        sequence.is_whole ? std::string_view(bytes).substr(at, sequence.length) : replacement_character;
    at += sequence.length;
  }
  bytes.erase(0, at);
  return characters;
}

}  // namespace graft::tokenization
