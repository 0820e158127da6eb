#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/piece.h"
#include "models/data/tokenizer/regex.h"
#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {

/// What a step splits at or replaces.
struct Pattern {
  /// From left to right, without overlaps.
  std::function<void(std::string_view valid, const TakeRange& take)> for_each_match;

  /// Whether it is known that a match never depends on text beyond the next white space and the word after
  /// it. Only then can a long text be cut into parts.
  bool is_local = true;
};

/// From {"String": ...} or {"Regex": ...}.
Pattern read_pattern(const JsonNode& pattern);

/// From a "Replace" step, which normalisers and decoders spell alike.
struct Replacement {
  explicit Replacement(const JsonNode& step);
  void operator()(Rewriter& rewriter) const;

  Pattern pattern;
  std::string content;
};

/// The literal must not be empty.
Pattern literal_pattern(std::string literal);

/// `end_of_match(valid, at)` gives the end of the match that starts at `at`, or `at` if there is none.
template <class Scanner>
Pattern scanned_pattern(Scanner end_of_match) {
  return {[end_of_match](std::string_view valid, const TakeRange& take) {
    for (size_t at = 0; at < valid.size();) {
      const size_t end = end_of_match(valid, at);
      if (end > at) take({.begin = at, .end = end});
      at = end > at ? end : at + character_at(valid, at).length;
    }
  }};
}

}  // namespace graft::tokenization
