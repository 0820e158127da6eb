#include "models/data/tokenizer/word_patterns.h"

#include <algorithm>
#include <optional>

#include "framework/io/unicode.h"
#include "models/data/tokenizer/character_classes.h"
#include "models/data/tokenizer/tokenizer.h"

namespace graft::tokenization {
namespace {

bool has_class_at(std::string_view valid, size_t at, RegexClass wanted) {
  return at < valid.size() && regex_class(character_at(valid, at).code) == wanted;
}

size_t end_of_class(std::string_view valid, size_t at, RegexClass wanted) {
  return end_of_run(valid, at, [wanted](char32_t code) { return regex_class(code) == wanted; });
}

bool is_line_break(char32_t code) { return code == '\r' || code == '\n'; }

// 's|'t|'re|'ve|'m|'ll|'d
std::optional<size_t> end_of_contraction(std::string_view valid, size_t apostrophe, LetterCase letter_case) {
  const bool folds = letter_case == LetterCase::fold;
  const auto same_letter = [&](char found, char wanted) {
    return (folds ? ascii_lower_case(found) : found) == wanted;
  };
  const size_t after = apostrophe + 1;
  for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
    if (std::ranges::equal(valid.substr(after, ending.size()), ending, same_letter))
      return after + ending.size();
  }
  constexpr std::string_view long_s = "ſ";  // Folds to s.
  if (folds && valid.substr(after).starts_with(long_s)) return after + long_s.size();
  return std::nullopt;
}

// \s+(?!\S)|\s+   Of several spaces, the last is left for the word that follows.
size_t end_of_space_word(std::string_view valid, TextRange spaces) {
  if (spaces.end == valid.size()) return spaces.end;
  const size_t last = spaces.end - character_before(valid, spaces.end).length;
  return last == spaces.begin ? spaces.end : last;
}

size_t end_of_word_with_short_numbers(std::string_view valid, size_t at, int most_digits) {
  const Character first = character_at(valid, at);
  const RegexClass first_class = regex_class(first.code);
  const size_t second = at + first.length;
  if (first.code == '\'') {
    if (const std::optional<size_t> end = end_of_contraction(valid, at, LetterCase::fold)) return *end;
  }

  // \p{N}{1,3}
  if (first_class == RegexClass::number) {
    int digits = 0;
    return end_of_run(valid, at, [&](char32_t code) {
      return regex_class(code) == RegexClass::number && ++digits <= most_digits;
    });
  }

  // [^\r\n\p{L}\p{N}]?\p{L}+
  const bool leads_letters = !is_line_break(first.code) && has_class_at(valid, second, RegexClass::letter);
  if (first_class == RegexClass::letter || leads_letters)
    return end_of_class(valid, second, RegexClass::letter);

  //  ?[^\s\p{L}\p{N}]+[\r\n]*
  const bool leads_symbols = first.code == ' ' && has_class_at(valid, second, RegexClass::other);
  if (first_class == RegexClass::other || leads_symbols)
    return end_of_run(valid, end_of_class(valid, second, RegexClass::other), is_line_break);

  // \s*[\r\n]+
  const size_t end = end_of_class(valid, at, RegexClass::space);
  const size_t last_break = valid.substr(at, end - at).find_last_of("\r\n");
  if (last_break != std::string_view::npos) return at + last_break + 1;
  return end_of_space_word(valid, {.begin = at, .end = end});
}

}  // namespace

size_t end_of_gpt2_word(std::string_view valid, size_t at) {
  if (valid[at] == '\'') {
    if (const std::optional<size_t> end = end_of_contraction(valid, at, LetterCase::keep)) return *end;
  }
  const bool has_leading_space = valid[at] == ' ' && at + 1 < valid.size();
  const size_t body = has_leading_space ? at + 1 : at;
  const RegexClass body_class = regex_class(character_at(valid, body).code);
  const size_t end = end_of_class(valid, body, body_class);
  return body_class == RegexClass::space ? end_of_space_word(valid, {.begin = at, .end = end}) : end;
}

size_t end_of_llama3_word(std::string_view valid, size_t at) {
  return end_of_word_with_short_numbers(valid, at, /*most_digits=*/3);
}

size_t end_of_qwen_word(std::string_view valid, size_t at) {
  return end_of_word_with_short_numbers(valid, at, /*most_digits=*/1);
}

}  // namespace graft::tokenization
