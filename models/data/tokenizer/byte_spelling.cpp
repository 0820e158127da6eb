#include "models/data/tokenizer/byte_spelling.h"

#include <array>
#include <charconv>

#include "framework/base/text.h"
#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {
namespace {

/// A byte that is visible in Latin-1 stands for itself. The others take the characters from U+0100 on.
struct ByteAlphabet {
  static constexpr size_t invisible_bytes = 68;

  ByteAlphabet() {
    char32_t next_stand_in = 0x100;
    for (char32_t byte = 0; byte < spellings.size(); ++byte) {
      const bool is_visible = (byte >= '!' && byte <= '~') || (byte >= U'¡' && byte != U'\u00AD');
      const char32_t code = is_visible ? byte : next_stand_in++;
      spellings[byte] = utf8_of(code);
      bytes[code] = static_cast<char>(byte);
    }
  }

  std::array<std::string, 256> spellings;
  std::array<std::optional<char>, 256 + invisible_bytes> bytes;
};

const ByteAlphabet& byte_alphabet() {
  static const ByteAlphabet alphabet;
  return alphabet;
}

}  // namespace

void spell_bytes(Rewriter& rewriter) {
  const ByteAlphabet& alphabet = byte_alphabet();
  const std::string_view source = rewriter.source();
  for (size_t at = 0; at < source.size(); ++at) {
    const std::string& spelling = alphabet.spellings[static_cast<unsigned char>(source[at])];
    if (spelling.size() > 1) rewriter.replace({.begin = at, .end = at + 1}, spelling);
  }
}

std::optional<std::string> bytes_spelt_by(std::string_view token) {
  const ByteAlphabet& alphabet = byte_alphabet();
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const Character next = character_at(token, at);
    if (next.code >= alphabet.bytes.size() || !alphabet.bytes[next.code]) return std::nullopt;
    bytes += *alphabet.bytes[next.code];
    at += next.length;
  }
  return bytes;
}

std::string byte_token(unsigned char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return text("<0x", digits[byte / 16], digits[byte % 16], '>');
}

std::optional<char> byte_of_token(std::string_view token) {
  constexpr std::string_view example = "<0x0A>";
  if (token.size() != example.size() || !token.starts_with("<0x") || !token.ends_with('>'))
    return std::nullopt;
  const std::string_view digits = token.substr(3, 2);
  unsigned char byte = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace graft::tokenization
