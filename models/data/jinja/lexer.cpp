#include "models/data/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  const char lower = ascii_lower_case(letter);
  return (lower >= 'a' && lower <= 'z') || letter == '_' || is_digit(letter);
}

// With "\n" for each line break, and without the last one.
std::string with_plain_lines(std::string_view source) {
  std::string plain;
  for (; !source.empty(); source.remove_prefix(1)) {
    if (!source.starts_with("\r\n")) plain += source[0] == '\r' ? '\n' : source[0];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

// The size of a tag such as "{%- raw %}", up to its closing marks, if `rest` starts with one.
std::optional<size_t> size_of_bare_tag(std::string_view rest, std::string_view word) {
  if (!rest.starts_with("{%")) return std::nullopt;
  std::string_view inside = rest.substr(2);
  if (inside.starts_with('-') || inside.starts_with('+')) inside.remove_prefix(1);
  inside = strip_view(inside, Ends::left);
  if (!inside.starts_with(word)) return std::nullopt;
  inside = strip_view(inside.substr(word.size()), Ends::left);
  const bool closes = inside.starts_with("%}") || inside.starts_with("-%}") || inside.starts_with("+%}");
  return closes ? std::optional(rest.size() - inside.size()) : std::nullopt;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(with_plain_lines(source)), rest_(source_) {}

  int line() const { return line_; }

  std::vector<Lexeme> read_all() {
    while (!rest_.empty()) {
      read_text(next_tag());
      if (const auto size = size_of_bare_tag(rest_, "raw")) {
        read_raw(*size);
      } else if (rest_.starts_with("{#")) {
        skip_comment();
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    add(LexemeKind::end, "");
    return std::move(lexemes_);
  }

 private:
  void add(LexemeKind kind, std::string_view spelling) {
    lexemes_.push_back({.kind = kind, .spelling = std::string(spelling), .line = line_});
  }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    take(expected.size());
    return true;
  }

  void skip_spaces() { take(rest_.size() - strip_view(rest_, Ends::left).size()); }

  char ahead(size_t distance) const { return distance < rest_.size() ? rest_[distance] : '\0'; }

  size_t next_tag() const {
    for (size_t at = 0; (at = rest_.find('{', at)) != std::string_view::npos; ++at) {
      if (const char second = ahead(at + 1); second == '{' || second == '%' || second == '#') return at;
    }
    return rest_.size();
  }

  // The text up to a tag, less the white space that the tag removes.
  void read_text(size_t size) {
    std::string_view kept = rest_.substr(0, size);
    const char sign = ahead(size + 2);
    const bool block_follows = size < rest_.size() && ahead(size + 1) != '{';
    if (sign == '-') {
      kept = strip_view(kept, Ends::right);
    } else if (block_follows && sign != '+') {
      const size_t last_line = kept.rfind('\n') + 1;
      const size_t position = source_.size() - rest_.size();
      const bool starts_line = last_line > 0 || position == 0 || source_[position - 1] == '\n';
      if (starts_line && strip_view(kept.substr(last_line), Ends::left).empty())
        kept = kept.substr(0, last_line);
    }
    if (!kept.empty()) add(LexemeKind::text, kept);
    take(size);
  }

  void skip_opening() {
    take(2);
    if (!skip("-")) skip("+");
  }

  // Also skips the white space that the closing marks remove. False if they do not come next.
  bool skip_closing(std::string_view marks) {
    const bool is_block = marks != "}}";
    const bool has_sign = ahead(0) == '-' || (is_block && ahead(0) == '+');
    if (!rest_.substr(has_sign ? 1 : 0).starts_with(marks)) return false;
    const char sign = ahead(0);
    take(marks.size() + (has_sign ? 1 : 0));
    if (sign == '-') skip_spaces();
    if (is_block && !has_sign) skip("\n");
    return true;
  }

  void skip_comment() {
    skip_opening();
    if (rest_.find("#}") == std::string_view::npos) fail("the comment is never closed");
    while (!skip_closing("#}")) take(1);
  }

  void read_raw(size_t size_of_tag) {
    take(size_of_tag);
    if (!skip("%}")) skip_closing("%}");  // This tag alone keeps the line break after it.
    for (size_t at = 0; (at = rest_.find("{%", at)) != std::string_view::npos; ++at) {
      if (const auto size = size_of_bare_tag(rest_.substr(at), "endraw")) {
        read_text(at);
        take(*size);
        skip_closing("%}");
        return;
      }
    }
    fail("'raw' is never closed");
  }

  void read_tag() {
    const bool is_block = rest_.starts_with("{%");
    const std::string_view closing = is_block ? "%}" : "}}";
    const int first_line = line_;
    add(is_block ? LexemeKind::block_begin : LexemeKind::print_begin, rest_.substr(0, 2));
    skip_opening();
    open_braces_ = 0;
    for (skip_spaces(); !rest_.empty(); skip_spaces()) {
      // In {{ {"a": {"b": 1}} }}, the first two braces close dicts.
      const bool may_close = is_block || open_braces_ <= 0;
      if (const int line = line_; may_close && skip_closing(closing)) {
        lexemes_.push_back({.kind = LexemeKind::tag_end, .spelling = std::string(closing), .line = line});
        return;
      }
      read_word();
    }
    line_ = first_line;
    fail("the tag is never closed by '", closing, "'");
  }

  void read_word() {
    if (ahead(0) == '"' || ahead(0) == '\'') return read_string();
    if (is_digit(ahead(0))) return read_number();
    if (is_in_name(ahead(0))) {
      const size_t size = std::find_if_not(rest_.begin(), rest_.end(), is_in_name) - rest_.begin();
      return add(LexemeKind::name, take(size));
    }
    for (const std::string_view pair : {"**", "//", "==", "!=", "<=", ">="}) {
      if (skip(pair)) return add(LexemeKind::symbol, pair);
    }
    if (std::string_view("+-*/%~|.,:=<>()[]{}").find(ahead(0)) == std::string_view::npos)
      fail("unexpected character ", describe_character(take_character(rest_)));
    if (ahead(0) == '{') ++open_braces_;
    if (ahead(0) == '}') --open_braces_;
    add(LexemeKind::symbol, take(1));
  }

  size_t end_of_digits(size_t size) const {
    while (is_digit(ahead(size)) || (ahead(size) == '_' && is_digit(ahead(size + 1)))) ++size;
    return size;
  }

  void read_number() {
    const size_t whole_part = end_of_digits(0);
    size_t size = whole_part;
    // In pairs.0.1, both numbers are indices.
    if (const bool is_index = lexemes_.back().spelling == "."; !is_index) {
      if (ahead(size) == '.' && is_digit(ahead(size + 1))) size = end_of_digits(size + 1);
      const size_t exponent = size + (ahead(size + 1) == '-' || ahead(size + 1) == '+' ? 2 : 1);
      if (ascii_lower_case(ahead(size)) == 'e' && is_digit(ahead(exponent))) size = end_of_digits(exponent);
    }
    std::string digits(take(size));
    std::erase(digits, '_');
    add(size == whole_part ? LexemeKind::integer : LexemeKind::real, digits);
  }

  void read_string() {
    const int first_line = line_;
    const std::string_view quote = take(1);
    std::string spelling;
    while (!skip(quote)) {
      if (rest_.empty()) {
        line_ = first_line;
        fail("the string is never closed");
      }
      spelling += skip("\\") ? read_escape() : std::string(take(1));
    }
    lexemes_.push_back({.kind = LexemeKind::string, .spelling = std::move(spelling), .line = first_line});
  }

  // What Python makes of the characters after a backslash.
  std::string read_escape() {
    constexpr std::string_view letters = "nrtabfv\\'\"";
    constexpr std::string_view meanings = "\n\r\t\a\b\f\v\\'\"";
    if (const size_t index = letters.find(ahead(0)); index != std::string_view::npos) {
      take(1);
      return {meanings[index]};
    }
    if (skip("\n")) return "";
    if (skip("x")) return read_code(/*digits=*/2, /*base=*/16);
    if (skip("u")) return read_code(/*digits=*/4, /*base=*/16);
    if (skip("U")) return read_code(/*digits=*/8, /*base=*/16);
    if (skip("N")) fail("the escape '\\N' is not supported");
    size_t octal_digits = 0;
    while (octal_digits < 3 && ahead(octal_digits) >= '0' && ahead(octal_digits) <= '7') ++octal_digits;
    return octal_digits > 0 ? read_code(octal_digits, /*base=*/8) : "\\";
  }

  std::string read_code(size_t digits, int base) {
    const std::string_view number = take(digits);
    uint32_t code = 0;
    const char* end = std::from_chars(number.data(), number.data() + number.size(), code, base).ptr;
    if (static_cast<size_t>(end - number.data()) != digits) fail("the escape needs ", digits, " hex digits");
    return utf8_of(static_cast<int32_t>(code));
  }

  const std::string source_;
  std::string_view rest_;
  int line_ = 1;
  int open_braces_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, std::string_view name) {
  Lexer lexer(source);
  try {
    return lexer.read_all();
  } catch (const Fault& fault) {
    throw file_error(name, "line ", lexer.line(), ": ", fault.what());
  }
}

}  // namespace graft::jinja
