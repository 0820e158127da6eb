#include "framework/io/unicode.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <iconv.h>
#include <utf8proc.h>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

const uint8_t* unsigned_data(std::string_view words) {
  return reinterpret_cast<const uint8_t*>(words.data());
}

struct Decoded {
  int32_t code_point = -1;  ///< Negative if the bytes are not UTF-8.
  size_t length = 1;
};

Decoded decode_first(std::string_view words) {
  Decoded first;
  first.length =
      std::max<ptrdiff_t>(1, utf8proc_iterate(unsigned_data(words), std::ssize(words), &first.code_point));
  return first;
}

bool is_ascii(std::string_view words) {
  return std::ranges::all_of(words, [](unsigned char byte) { return byte < 0x80; });
}

std::string normalised(std::string_view words, int options) {
  uint8_t* result = nullptr;
  const auto length =
      utf8proc_map(unsigned_data(words), std::ssize(words), &result,
                   static_cast<utf8proc_option_t>(options | UTF8PROC_COMPOSE | UTF8PROC_STABLE));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(result, std::free);
  if (length < 0) throw Error(text("cannot normalise text: ", utf8proc_errmsg(length)));
  return {reinterpret_cast<const char*>(result), static_cast<size_t>(length)};
}

std::string with_unix_line_ends(std::string_view rest) {
  std::string contents;
  contents.reserve(rest.size());
  for (size_t end = rest.find('\r'); end != std::string_view::npos; end = rest.find('\r')) {
    contents += rest.substr(0, end);
    rest.remove_prefix(end + 1);
    if (!rest.starts_with('\n')) contents += '\n';
  }
  contents += rest;
  return contents;
}

bool is_printable(int32_t code_point) {
  const bool is_no_character = code_point < 0 || code_point == 0xFFFE || code_point == 0xFFFF;
  if (is_no_character) return false;
  const utf8proc_property_t& property = *utf8proc_get_property(code_point);
  switch (property.bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
      return false;
    default:
      return property.category != UTF8PROC_CATEGORY_CC;
  }
}

void require_utf8(const Blob& file) {
  const std::string_view contents = file.bytes();
  for (size_t at = 0; at < contents.size();) {
    const auto byte = static_cast<unsigned char>(contents[at]);
    const auto [code_point, length] = byte < 0x80 ? Decoded{byte} : decode_first(contents.substr(at));
    if (code_point <= 0) {  // NUL is valid, but only binary files and UTF-16 have it.
      const bool has_nul = contents.find('\0', at) != std::string_view::npos;
      throw file_error(file.name(), "line ", std::ranges::count(contents.substr(0, at), '\n') + 1,
                       code_point == 0 ? " holds a NUL byte" : " is not UTF-8",
                       "; save the file as UTF-8 text, or name its encoding, as in ",
                       option_text("encoding", has_nul ? "utf-16" : "windows-1252"));
    }
    at += length;
  }
}

}  // namespace

Blob checked_text(const Blob& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  Blob contents = file.bytes().starts_with(byte_order_mark) ? file.after(byte_order_mark.size()) : file;
  if (contents.bytes().find('\r') != std::string_view::npos)
    contents = Blob(file.name(), with_unix_line_ends(contents.bytes()));
  require_utf8(contents);
  return contents;
}

std::string read_text(const Blob& file) {
  const Blob contents = checked_text(file);
  return is_ascii(contents.bytes()) ? std::string(contents.bytes()) : normalised(contents.bytes(), 0);
}

Blob to_utf8(const Blob& file, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error(text("there is no encoding ", in_quotes(encoding), "; `iconv -l` lists them"));
  const std::unique_ptr<void, int (*)(iconv_t)> cleanup(converter, iconv_close);

  constexpr size_t longest_character = 4;
  char* in = const_cast<char*>(file.bytes().data());  // iconv only reads it.
  size_t unread = file.bytes().size();
  std::string converted(unread * longest_character, '\0');
  char* out = converted.data();
  size_t room = converted.size();
  const bool failed = iconv(converter, &in, &unread, &out, &room) == static_cast<size_t>(-1);
  iconv(converter, nullptr, nullptr, &out, &room);  // It may hold back a letter, to see if an accent follows.
  converted.resize(converted.size() - room);
  if (failed)
    throw file_error(file.name(), "line ", std::ranges::count(converted, '\n') + 1, " is not ", encoding);
  return {file.name(), std::move(converted)};
}

std::string_view take_character(std::string_view& rest) {
  const std::string_view character = rest.substr(0, decode_first(rest).length);
  rest.remove_prefix(character.size());
  return character;
}

std::string describe_character(std::string_view character) {
  const int32_t code_point = decode_first(character).code_point;
  if (code_point < 0) return "that is not UTF-8";
  std::array<char, 16> number{};
  std::snprintf(number.data(), number.size(), "U+%04X", static_cast<unsigned>(code_point));
  return text(in_quotes(character), " (", number.data(), ')');
}

std::string printable(std::string_view words) {
  std::string shown;
  while (!words.empty()) {
    const std::string_view character = take_character(words);
    shown += is_printable(decode_first(character).code_point) ? character : "\uFFFD";
  }
  return shown;
}

int display_width(std::string_view words) {
  int width = 0;
  while (!words.empty()) width += utf8proc_charwidth(decode_first(take_character(words)).code_point);
  return width;
}

std::string shortened(std::string_view words, int width) {
  if (display_width(words) <= width) return std::string(words);
  std::string start;
  for (int room = width - 1; !words.empty();) {
    const std::string_view character = take_character(words);
    room -= display_width(character);
    if (room < 0) break;
    start += character;
  }
  return start + "…";
}

std::string plain_form(std::string_view words, LetterCase letter_case) {
  const bool fold = letter_case == LetterCase::fold;
  int options = UTF8PROC_COMPAT | UTF8PROC_IGNORE;
  if (fold) options |= UTF8PROC_CASEFOLD;
  const std::string compatible = is_ascii(words) ? std::string(words) : normalised(words, options);

  std::string plain;
  for (const char letter : compatible) {
    const bool is_visible = static_cast<unsigned char>(letter) > ' ';
    if (is_visible) {
      plain += fold ? ascii_lower_case(letter) : letter;
    } else if (!plain.empty() && plain.back() != ' ') {
      plain += ' ';
    }
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return plain;
}

}  // namespace graft
