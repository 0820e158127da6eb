#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/json.h"

// The lines of a .jsonl file and their members, for every kind of model.

namespace graft {

struct NumberedLine {
  int64_t number = 0;  ///< From 1.
  std::string_view words;
};

/// The lines of a `checked_text` that are not blank.
std::vector<NumberedLine> filled_lines(std::string_view contents);

bool is_blank_text(std::string_view words);

// The errors of these leave it to the caller to name the file and the line.

/// As `read_json_line`, with advice for a file that is one JSON list.
JsonLine read_json_record(std::string_view line);

const JsonLineMember& member_named(const JsonLine& members, const std::string& key);
/// A number, such as the answer 42, counts as its digits.
const std::string& text_named(const JsonLine& members, const std::string& key);

/// "'a', 'b'", for a message.
std::string keys_in_words(const JsonLine& members);

}  // namespace graft
