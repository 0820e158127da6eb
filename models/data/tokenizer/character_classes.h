#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "models/data/tokenizer/utf8.h"

// What kind of character is this? Models were trained on the answers of the `tokenizers` package, whose parts
// know different versions of Unicode. So each function names the version that it follows.

namespace graft::tokenization {

/// Unicode's White_Space, the same in all these versions.
constexpr bool is_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

/// A regular expression's \p{L}, \p{N}, \s and all the rest, by Oniguruma's tables (Unicode 16).
enum class RegexClass : uint8_t { letter, number, space, other };

RegexClass regex_class_beyond_ascii(char32_t code);

inline RegexClass regex_class(char32_t code) {
  if (code >= 0x80) return regex_class_beyond_ascii(code);
  if ((code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z')) return RegexClass::letter;
  if (code >= '0' && code <= '9') return RegexClass::number;
  return is_space(code) ? RegexClass::space : RegexClass::other;
}

/// A regular expression's \w (Unicode 16).
bool is_word_character(char32_t code);

/// Category N, by utf8proc's tables (Unicode 17).
bool is_numeric(char32_t code);

/// Category P (Unicode 8), and ASCII's symbols too.
bool is_punctuation(char32_t code);

/// Categories Cc, Cf and Co (Unicode 8).
bool is_control(char32_t code);

/// Category Mn (Unicode 8).
bool is_nonspacing_mark(char32_t code);

/// Category M (Unicode 9).
bool is_mark(char32_t code);

/// Whether normal forms leave the character alone, because it got its part in them after Unicode 9.
bool is_too_new_to_normalize(char32_t code);

/// The Chinese characters that BERT makes words of their own.
bool is_bert_ideograph(char32_t code);

/// Where the run of wanted characters that starts at `at` ends.
template <class Test>
size_t end_of_run(std::string_view valid, size_t at, const Test& is_wanted) {
  while (at < valid.size()) {
    const Character next = character_at(valid, at);
    if (!is_wanted(next.code)) break;
    at += next.length;
  }
  return at;
}

/// Where the white space at the end of the text starts.
size_t start_of_trailing_space(std::string_view valid);

}  // namespace graft::tokenization
