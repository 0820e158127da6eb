#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "models/data/tokenizer/tokenizer.h"

struct re_pattern_buffer;

// All that calls Oniguruma, the engine that the patterns in tokenizer.json are written for.

namespace graft::tokenization {

using TakeRange = std::function<void(TextRange)>;

class Regex {
 public:
  /// Errors, now and later, begin with `place`.
  Regex(std::string_view pattern, std::string place);

  /// From left to right, without overlaps. Throws if the pattern needs more than linear time.
  void for_each_match(std::string_view valid, const TakeRange& take) const;

 private:
  std::shared_ptr<re_pattern_buffer> compiled_;
  std::string place_;
};

/// The characters that \p{NAME} matches.
class RegexProperty {
 public:
  explicit RegexProperty(std::string name);
  bool has(char32_t code) const;

 private:
  unsigned type_;
};

}  // namespace graft::tokenization
