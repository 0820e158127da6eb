#pragma once

#include <string>
#include <string_view>

#include "framework/io/blob.h"

namespace graft {

/// The file's UTF-8 text, the same whichever system saved it: no byte-order mark, and "\n" at the end of each
/// line. It is a copy only if the line ends had to change. Throws, naming the line, if it is not UTF-8.
Blob checked_text(const Blob& file);

/// The same, with accents composed (NFC).
std::string read_text(const Blob& file);

/// The file in UTF-8, from any encoding that iconv knows. Throws at bytes that are not of that encoding.
Blob to_utf8(const Blob& file, const std::string& encoding);

/// Removes the first code point from text that is not empty, and returns it. A stray byte counts as one.
std::string_view take_character(std::string_view& rest);

/// "'é' (U+00E9)"
std::string describe_character(std::string_view character);

/// With U+FFFD for what must not reach a terminal or an XML file: control characters, marks that turn the
/// direction of what follows, and stray bytes.
std::string printable(std::string_view words);

/// The columns that printable text takes on a terminal: 2 for a Chinese character, and 0 for an accent.
int display_width(std::string_view words);

/// Cut to that many columns, and then with "…" at the end.
std::string shortened(std::string_view words, int width);

enum class LetterCase : bool { keep, fold };

/// For comparing typed text: no full-width, invisible or control characters (NFKC), no spaces at the ends,
/// and single spaces between words.
std::string plain_form(std::string_view words, LetterCase letter_case);

/// Changes only A to Z, whatever the locale.
constexpr char ascii_lower_case(char letter) {
  const bool is_capital = letter >= 'A' && letter <= 'Z';
  return is_capital ? static_cast<char>(letter - 'A' + 'a') : letter;
}

}  // namespace graft
