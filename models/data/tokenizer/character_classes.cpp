#include "models/data/tokenizer/character_classes.h"

#include <algorithm>
#include <span>

#include <utf8proc.h>

#include "models/data/tokenizer/regex.h"

namespace graft::tokenization {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

// Each of these tables covers the characters that joined a class after the version that the class follows,
// and none of its older members. The interop check `unicode` tries every code point.
// clang-format off
constexpr CodeRange newer_formats[] = {{0x890, 0x8E2}, {0x110CD, 0x1343F}};

constexpr CodeRange newer_punctuation[] = {
    {0x61D, 0x61D}, {0x9FD, 0xA76}, {0xC77, 0xC84}, {0x1B4E, 0x1B4F}, {0x1B7D, 0x1B7F}, {0x2E43, 0x2E5D},
    {0x10D6E, 0x10F89}, {0x113D4, 0x1145D}, {0x11660, 0x116B9}, {0x1183B, 0x11FFF}, {0x12FF1, 0x12FF2},
    {0x16D6D, 0x16FE2}, {0x1E5FF, 0x1E95F}};

constexpr CodeRange newer_nonspacing_marks[] = {
    {0x7FD, 0x7FD}, {0x897, 0x8E1}, {0x9FE, 0x9FE}, {0xAFA, 0xAFF}, {0xB55, 0xB55}, {0xC04, 0xC3C},
    {0xD00, 0xD00}, {0xD3B, 0xD3C}, {0xD81, 0xD81}, {0xEBA, 0xEBA}, {0xECE, 0xECE}, {0x180F, 0x1886},
    {0x1ABF, 0x1AEB}, {0x1DF6, 0x1DFB}, {0xA82C, 0xA82C}, {0xA8C5, 0xA8C5}, {0xA8FF, 0xA8FF}, {0xA9BD, 0xA9BD},
    {0x10D24, 0x10F85}, {0x11070, 0x11074}, {0x110C2, 0x110C2}, {0x111C9, 0x111C9}, {0x111CF, 0x111CF},
    {0x1123E, 0x11241}, {0x1133B, 0x1133B}, {0x113BB, 0x1145E}, {0x1182F, 0x1612F}, {0x16F4F, 0x16F4F},
    {0x16FE4, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E6F5}, {0x1E944, 0x1E94A}};

constexpr CodeRange newer_marks[] = {
    {0x7FD, 0x7FD}, {0x897, 0x8D3}, {0x9FE, 0x9FE}, {0xAFA, 0xAFF}, {0xB55, 0xB55}, {0xC04, 0xC3C},
    {0xCF3, 0xD00}, {0xD3B, 0xD3C}, {0xD81, 0xD81}, {0xEBA, 0xEBA}, {0xECE, 0xECE}, {0x1715, 0x1715},
    {0x180F, 0x180F}, {0x1ABF, 0x1AEB}, {0x1CF7, 0x1CF7}, {0x1DF6, 0x1DFA}, {0xA82C, 0xA82C}, {0xA8FF, 0xA8FF},
    {0x10D24, 0x10F85}, {0x11070, 0x11074}, {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111C9, 0x111C9},
    {0x111CE, 0x111CF}, {0x11241, 0x11241}, {0x1133B, 0x1133B}, {0x113B8, 0x113E2}, {0x1145E, 0x1145E},
    {0x1182C, 0x11B67}, {0x11D31, 0x1612F}, {0x16F4F, 0x16F4F}, {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1},
    {0x1CF00, 0x1CF46}, {0x1E08F, 0x1E6F5}};

constexpr CodeRange newer_in_normal_forms[] = {
    {0x7FD, 0x7FD}, {0x897, 0x8D3}, {0x9FE, 0x9FE}, {0xC3C, 0xC3C}, {0xD3B, 0xD3C}, {0xEBA, 0xEBA},
    {0x1715, 0x1715}, {0x1ABF, 0x1AEB}, {0x1DF6, 0x1DFA}, {0x32FF, 0x32FF}, {0xA7F1, 0xA7F4}, {0xA82C, 0xA82C},
    {0xAB69, 0xAB69}, {0x105C9, 0x107BA}, {0x10D24, 0x10F85}, {0x11070, 0x11070}, {0x1133B, 0x1133B},
    {0x11382, 0x113D0}, {0x1145E, 0x1145E}, {0x11839, 0x11A99}, {0x11D42, 0x1612F}, {0x16D63, 0x16FF1},
    {0x1CCD6, 0x1CCF9}, {0x1E030, 0x1E6F5}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9}};

// The package starts the last block but one at U+2B920, though Unicode starts it at U+2B820.
constexpr CodeRange bert_ideographs[] = {
    {0x3400, 0x4DBF}, {0x4E00, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F},
    {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
// clang-format on

bool lies_in(std::span<const CodeRange> ranges, char32_t code) {
  if (code < ranges.front().first) return false;
  const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::last);
  return range != ranges.end() && range->first <= code;
}

bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

}  // namespace

RegexClass regex_class_beyond_ascii(char32_t code) {
  static const RegexProperty letters("L");
  static const RegexProperty numbers("N");
  if (letters.has(code)) return RegexClass::letter;
  if (numbers.has(code)) return RegexClass::number;
  return is_space(code) ? RegexClass::space : RegexClass::other;
}

bool is_word_character(char32_t code) {
  static const RegexProperty properties[] = {RegexProperty("Alphabetic"), RegexProperty("M"),
                                             RegexProperty("Nd"), RegexProperty("Pc"),
                                             RegexProperty("Join_Control")};
  return std::ranges::any_of(properties, [&](const RegexProperty& property) { return property.has(code); });
}

bool is_numeric(char32_t code) {
  if (code < 0x80) return regex_class(code) == RegexClass::number;
  return has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_punctuation(char32_t code) {
  if (code < 0x80) return code >= '!' && code <= '~' && regex_class(code) == RegexClass::other;
  const bool has_left_the_class = code == 0x166D || code == 0x111C9;
  if (has_left_the_class) return true;
  return has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) && !lies_in(newer_punctuation, code);
}

bool is_control(char32_t code) {
  if (code < 0x80) return code < ' ' || code == 0x7F;
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  if (category == UTF8PROC_CATEGORY_CF) return !lies_in(newer_formats, code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CO;
}

bool is_nonspacing_mark(char32_t code) {
  if (code < 0x80) return false;
  const bool has_left_the_class = code == 0x1734 || code == 0x1171E;
  if (has_left_the_class) return true;
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN) &&
         !lies_in(newer_nonspacing_marks, code);
}

bool is_mark(char32_t code) {
  const bool has_left_the_class = code == 0x1CF2 || code == 0x1CF3;
  if (has_left_the_class) return true;
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) && !lies_in(newer_marks, code);
}

bool is_too_new_to_normalize(char32_t code) { return lies_in(newer_in_normal_forms, code); }

bool is_bert_ideograph(char32_t code) { return lies_in(bert_ideographs, code); }

size_t start_of_trailing_space(std::string_view valid) {
  size_t start = valid.size();
  while (start > 0) {
    const Character last = character_before(valid, start);
    if (!is_space(last.code)) break;
    start -= last.length;
  }
  return start;
}

}  // namespace graft::tokenization
