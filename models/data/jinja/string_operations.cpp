#include "models/data/jinja/string_operations.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <utf8proc.h>

#include "models/data/jinja/budget.h"

namespace graft::jinja {
namespace {

constexpr int32_t next_line = 0x85;

bool is_line_break(int32_t code) {
  const bool is_control = (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E);
  return is_control || code == next_line || code == U'\u2028' || code == U'\u2029';
}

size_t start_of_last_character(std::string_view bytes) {
  constexpr size_t longest_character = 4;
  for (size_t size = 2; size <= std::min(longest_character, bytes.size()); ++size) {
    if (character_at(bytes, bytes.size() - size).size == size) return bytes.size() - size;
  }
  return bytes.size() - 1;
}

// The first position from here on at which white space does, or does not, start.
size_t skip_while(std::string_view bytes, size_t position, bool spaces) {
  while (position < bytes.size()) {
    const Character character = character_at(bytes, position);
    if (is_space(character.code) != spaces) break;
    position += character.size;
  }
  return position;
}

// A piece of a split takes memory even if it is empty.
void add_piece(std::vector<TracedText>& pieces, const TracedText& whole, size_t begin, size_t end) {
  spend_on_bytes(sizeof(TracedText));
  pieces.push_back(whole.part(begin, end));
}

bool is_capital_after(std::optional<int32_t> previous, Case wanted) {
  if (wanted == Case::lower) return false;
  if (wanted == Case::upper || !previous) return true;
  if (wanted == Case::title) return utf8proc_isupper(*previous) == 0 && utf8proc_islower(*previous) == 0;
  const bool opens_word = std::u32string_view(U"-({[<").find(*previous) != std::u32string_view::npos;
  return wanted == Case::title_of_words && (opens_word || is_space(*previous));
}

}  // namespace

Character character_at(std::string_view bytes, size_t position) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data()) + position;
  if (*start < 0x80) return {.code = *start};
  int32_t code = 0;
  const auto size = utf8proc_iterate(start, static_cast<ptrdiff_t>(bytes.size() - position), &code);
  if (size < 0) return {.code = U'\uFFFD'};
  return {.code = code, .size = static_cast<size_t>(size)};
}

std::string utf8_of(int32_t code) {
  if (!utf8proc_codepoint_valid(code)) fail("there is no character with the number ", code);
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(code, bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(int32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return is_line_break(code) || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_printable(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  const bool is_visible = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_SO;
  return is_visible || code == ' ';
}

size_t count_characters(std::string_view bytes) {
  spend_on_bytes(bytes.size());
  size_t count = 0;
  for (size_t position = 0; position < bytes.size(); position += character_at(bytes, position).size) ++count;
  return count;
}

size_t offset_of_character(std::string_view bytes, size_t number) {
  size_t position = 0;
  for (; number > 0 && position < bytes.size(); --number) position += character_at(bytes, position).size;
  spend_on_bytes(position);
  return position;
}

size_t find_part(std::string_view bytes, std::string_view part, size_t from) {
  if (from > bytes.size() || part.size() > bytes.size() - from) return std::string_view::npos;
  if (part.empty()) return from;
  const void* found = memmem(bytes.data() + from, bytes.size() - from, part.data(), part.size());
  const size_t reached = found != nullptr ? static_cast<const char*>(found) - bytes.data() : bytes.size();
  spend_on_bytes(reached - from + part.size());
  return found != nullptr ? reached : std::string_view::npos;
}

size_t find_last_part(std::string_view bytes, std::string_view part) {
  for (; bytes.size() >= part.size(); bytes.remove_suffix(1)) {
    spend_on_bytes(part.size());
    if (bytes.ends_with(part)) return bytes.size() - part.size();
  }
  return std::string_view::npos;
}

std::string_view strip_view(std::string_view bytes, Ends ends, std::optional<std::string_view> characters) {
  const auto goes = [&](std::string_view character) {
    spend(1);
    if (characters) return find_part(*characters, character) != std::string_view::npos;
    return is_space(character_at(character, 0).code);
  };
  while (ends != Ends::right && !bytes.empty()) {
    const std::string_view first = bytes.substr(0, character_at(bytes, 0).size);
    if (!goes(first)) break;
    bytes.remove_prefix(first.size());
  }
  while (ends != Ends::left && !bytes.empty()) {
    const std::string_view last = bytes.substr(start_of_last_character(bytes));
    if (!goes(last)) break;
    bytes.remove_suffix(last.size());
  }
  return bytes;
}

TracedText strip(const TracedText& whole, Ends ends, std::optional<std::string_view> characters) {
  const std::string_view kept = strip_view(whole.bytes(), ends, characters);
  const size_t begin = kept.data() - whole.bytes().data();
  return whole.part(begin, begin + kept.size());
}

std::vector<TracedText> split(const TracedText& whole, std::string_view separator, int64_t most) {
  if (separator.empty()) fail("the separator is empty");
  std::vector<TracedText> pieces;
  size_t begin = 0;
  while (std::ssize(pieces) != most) {
    const size_t found = find_part(whole.bytes(), separator, begin);
    if (found == std::string_view::npos) break;
    add_piece(pieces, whole, begin, found);
    begin = found + separator.size();
  }
  add_piece(pieces, whole, begin, whole.size());
  return pieces;
}

std::vector<TracedText> split_from_right(const TracedText& whole, std::string_view separator, int64_t most) {
  if (separator.empty()) fail("the separator is empty");
  std::vector<TracedText> pieces;
  size_t end = whole.size();
  while (std::ssize(pieces) != most) {
    const size_t found = find_last_part(std::string_view(whole.bytes()).substr(0, end), separator);
    if (found == std::string_view::npos) break;
    add_piece(pieces, whole, found + separator.size(), end);
    end = found;
  }
  add_piece(pieces, whole, 0, end);
  std::reverse(pieces.begin(), pieces.end());
  return pieces;
}

std::vector<TracedText> split_at_spaces(const TracedText& whole, int64_t most) {
  spend_on_bytes(whole.size());
  std::vector<TracedText> pieces;
  size_t begin = skip_while(whole.bytes(), 0, /*spaces=*/true);
  while (begin < whole.size()) {
    const bool is_last = std::ssize(pieces) == most;
    const size_t end = is_last ? whole.size() : skip_while(whole.bytes(), begin, /*spaces=*/false);
    add_piece(pieces, whole, begin, end);
    begin = skip_while(whole.bytes(), end, /*spaces=*/true);
  }
  return pieces;
}

TracedText replace(const TracedText& whole, std::string_view old, const TracedText& with, int64_t most) {
  TracedText result;
  size_t copied = 0;
  size_t from = 0;
  for (int64_t count = 0; count != most; ++count) {
    const size_t found = find_part(whole.bytes(), old, from);
    if (found == std::string_view::npos) break;
    result.append(whole, copied, found);
    result.append(with);
    copied = found + old.size();
    from = copied;
    // The empty string is found once before each character, and once at the end.
    if (old.empty()) from += found < whole.size() ? character_at(whole.bytes(), found).size : 1;
  }
  result.append(whole, copied, whole.size());
  return result;
}

std::vector<TracedText> split_lines(const TracedText& whole, bool keep_ends) {
  spend_on_bytes(whole.size());
  const std::string_view bytes = whole.bytes();
  std::vector<TracedText> lines;
  size_t begin = 0;
  for (size_t position = 0; position < bytes.size();) {
    const Character character = character_at(bytes, position);
    const size_t after = position + (bytes.substr(position).starts_with("\r\n") ? 2 : character.size);
    if (is_line_break(character.code)) {
      add_piece(lines, whole, begin, keep_ends ? after : position);
      begin = after;
    }
    position = after;
  }
  if (begin < bytes.size()) add_piece(lines, whole, begin, bytes.size());
  return lines;
}

TracedText change_case(const TracedText& whole, Case wanted) {
  TracedText result;
  std::optional<int32_t> previous;
  for (size_t position = 0; position < whole.size();) {
    const auto [code, size] = character_at(whole.bytes(), position);
    const bool is_capital = is_capital_after(previous, wanted);
    const int32_t changed = is_capital ? utf8proc_toupper(code) : utf8proc_tolower(code);
    if (is_capital && code == U'ß') {
      const bool is_upper = wanted == Case::upper || wanted == Case::title_of_words;
      result.append(is_upper ? "SS" : "Ss", whole.origin_at(position));
    } else {
      result.append(utf8_of(changed), whole.origin_at(position));
    }
    previous = code;
    position += size;
  }
  return result;
}

}  // namespace graft::jinja
