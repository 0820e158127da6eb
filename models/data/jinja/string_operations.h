#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/jinja/traced_text.h"

// Python's operations on strings, which count in characters, for UTF-8 that keeps its origins.

namespace graft::jinja {

struct Character {
  int32_t code = 0;  ///< U+FFFD for a byte that is not UTF-8.
  size_t size = 1;
};

Character character_at(std::string_view bytes, size_t position);
std::string utf8_of(int32_t code);
bool is_space(int32_t code);
bool is_printable(int32_t code);

size_t count_characters(std::string_view bytes);
/// Where the character with this number starts, or the size if there are fewer.
size_t offset_of_character(std::string_view bytes, size_t number);

/// In linear time. Gives npos if there is none.
size_t find_part(std::string_view bytes, std::string_view part, size_t from = 0);
size_t find_last_part(std::string_view bytes, std::string_view part);

enum class Ends { left, right, both };

/// Without these characters at the ends, or by default without white space.
std::string_view strip_view(std::string_view bytes, Ends ends,
                            std::optional<std::string_view> characters = {});
TracedText strip(const TracedText& whole, Ends ends, std::optional<std::string_view> characters = {});

/// In each, a negative `most` sets no limit on the cuts or replacements.
std::vector<TracedText> split(const TracedText& whole, std::string_view separator, int64_t most);
std::vector<TracedText> split_from_right(const TracedText& whole, std::string_view separator, int64_t most);
std::vector<TracedText> split_at_spaces(const TracedText& whole, int64_t most);
TracedText replace(const TracedText& whole, std::string_view old, const TracedText& with, int64_t most);

std::vector<TracedText> split_lines(const TracedText& whole, bool keep_ends);

enum class Case {
  lower,
  upper,
  capitalized,
  title,          ///< As the method `title`: any letter after a non-letter starts a word.
  title_of_words  ///< As the filter `title`: only spaces, hyphens and opening brackets do.
};

TracedText change_case(const TracedText& whole, Case wanted);

}  // namespace graft::jinja
