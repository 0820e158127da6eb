#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graft::jinja {

enum class LexemeKind {
  text,         ///< What lies outside the tags.
  print_begin,  ///< {{
  block_begin,  ///< {%
  tag_end,      ///< }} or %}
  name,
  string,  ///< Its spelling is without quotes, and with its escapes resolved.
  integer,
  real,
  symbol,
  end,
};

struct Lexeme {
  LexemeKind kind = LexemeKind::end;
  std::string spelling;
  int line = 1;
};

/// Cuts a template into its words, the last of which is `end`. Drops comments, and the white space that `-`,
/// `trim_blocks` and `lstrip_blocks` remove. Errors start with `name`.
std::vector<Lexeme> lex(std::string_view source, std::string_view name);

}  // namespace graft::jinja
