#include "framework/shape/einsum_spec.h"

#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::shape {
namespace {

[[noreturn]] void fail_at(const std::string& source, size_t position, std::string_view fault) {
  throw Error(text("einsum: ", fault, " at position ", position + 1, "\n  ", source, "\n  ",
                   std::string(position, ' '), '^'));
}

class Parser {
 public:
  explicit Parser(const std::string& source)
      : source_(source),
        has_rows_(source.find("=>") != std::string::npos),
        has_words_(has_rows_ && source.find(',') != std::string::npos) {}

  EinsumSpec spec() {
    std::vector<ShapePattern> patterns(1);
    do {
      patterns.push_back(shape());
    } while (take(has_rows_ ? ";" : ","));
    if (take(has_rows_ ? "=>" : "->")) {
      patterns[0] = shape();
    } else if (has_rows_ || !at_end()) {
      fail(has_rows_ ? "expected a label, ';' or '=>'"
                     : "expected a label, ',' or '->' (or '=>', for a spec with rows)");
    } else {
      patterns[0] = implied_result(patterns);
    }
    if (!at_end()) fail("expected a label or the end");
    return {.source = source_, .patterns = std::move(patterns)};
  }

 private:
  // NumPy's rule: the labels that appear once, in alphabetical order.
  static ShapePattern implied_result(const std::vector<ShapePattern>& patterns) {
    RowPattern result;
    std::map<std::string, int> counts;
    for (size_t i = 1; i < patterns.size(); ++i) {
      if (patterns[i][0].variable) result.variable = patterns[i][0].variable;
      for (const AxisPattern& axis : patterns[i][0].axes) {
        for (const auto& term : axis.terms) ++counts[term.label];
      }
    }
    for (const auto& [label, count] : counts) {
      if (count == 1) result.axes.push_back(AxisPattern::plain(label));
    }
    return {result};
  }

  ShapePattern shape() {
    if (!has_rows_) return {named(row(), "")};
    RowPattern batch;
    RowPattern input;
    RowPattern output = row();
    if (take("|")) batch = std::exchange(output, row());
    if (take("->")) input = std::exchange(output, row());
    return {named(batch, "batch"), named(output, "output"), named(input, "input")};
  }

  // A bare "..." is one variable for each kind of row.
  static RowPattern named(RowPattern pattern, std::string_view kind) {
    if (pattern.variable == "") pattern.variable = text("...", kind);
    return pattern;
  }

  RowPattern row() {
    RowPattern pattern;
    bool follows_comma = false;
    while (true) {
      if (peek() == '.') {
        if (pattern.variable) fail("a row has at most one '...' or '..name..'");
        pattern.variable_written_at = position_;
        pattern.variable = variable();
        pattern.variable_position = pattern.axes.size();
      } else if (follows_comma || std::isalnum(peek()) != 0) {
        pattern.axes.push_back(axis());
      } else {
        return pattern;
      }
      follows_comma = has_words_ && take(",");
    }
  }

  std::string variable() {
    if (take("...")) return "";
    if (!take("..") || std::isalpha(peek()) == 0) fail("expected '...' or '..name..'");
    const std::string name = word();
    if (!take("..")) fail("expected '..' after the row variable's name");
    return text("..", name, "..");
  }

  AxisPattern axis() {
    AxisPattern pattern;
    do {
      const bool has_number = std::isdigit(peek()) != 0;
      const int64_t scale = has_number ? number() : 1;
      if (has_number && !take("*")) {
        pattern.offset += scale;
        continue;
      }
      if (scale == 0) fail("a stride must be at least 1");
      if (std::isalpha(peek()) == 0) fail("expected a label");
      const size_t start = position_;
      const std::string label = has_words_ ? word() : letter();
      pattern.terms.push_back({.scale = scale, .label = label, .written_at = start});
    } while (take("+"));
    if (!pattern.terms.empty() && !comes("->") && take("-")) pattern.offset -= number();
    return pattern;
  }

  int64_t number() {
    peek();
    uint16_t value = 0;
    const auto [end, error] =
        std::from_chars(source_.data() + position_, source_.data() + source_.size(), value);
    if (error != std::errc{}) fail("expected a number from 0 to 65535");
    position_ = static_cast<size_t>(end - source_.data());
    return value;
  }

  std::string letter() { return text(source_[position_++]); }

  std::string word() {
    const size_t start = position_;
    while (std::isalnum(static_cast<unsigned char>(source_[position_])) != 0 || source_[position_] == '_')
      ++position_;
    return source_.substr(start, position_ - start);
  }

  // The next character that is no space, or 0 at the end.
  int peek() {
    while (std::isspace(static_cast<unsigned char>(source_[position_])) != 0) ++position_;
    return static_cast<unsigned char>(source_[position_]);
  }
  bool at_end() { return peek() == 0 && position_ == source_.size(); }
  bool comes(std::string_view token) {
    return peek() != 0 && source_.compare(position_, token.size(), token) == 0;
  }
  bool take(std::string_view token) {
    const bool found = comes(token);
    if (found) position_ += token.size();
    return found;
  }

  [[noreturn]] void fail(std::string_view fault) const { fail_at(source_, position_, fault); }

  const std::string& source_;
  bool has_rows_;   // "b|i->o; ... => ...", and not NumPy's "ij,jk->ik".
  bool has_words_;  // Labels are words with commas between them, and not letters.
  size_t position_ = 0;
};

}  // namespace

EinsumSpec parse_einsum(const std::string& source) { return Parser(source).spec(); }

void require_result_from_operands(const EinsumSpec& spec) {
  std::set<std::string> known;
  // Backwards, so that the result comes after the operands.
  for (size_t member = spec.patterns.size(); member-- > 0;) {
    const auto note = [&](const std::string& name, size_t position) {
      const bool is_new = known.insert(name).second;
      if (!is_new || member > 0) return;
      const std::string written = name.starts_with("...") ? "..." : name;
      fail_at(spec.source, position, text("no operand has the result's '", written, "'"));
    };
    for (const RowPattern& row : spec.patterns[member]) {
      if (row.variable) note(*row.variable, row.variable_written_at);
      for (const AxisPattern& axis : row.axes) {
        for (const auto& term : axis.terms) note(term.label, term.written_at);
      }
    }
  }
}

const EinsumSpec& compose_spec() {
  static const EinsumSpec spec = parse_einsum("..k..->..o..; ..i..->..k.. => ..i..->..o..");
  return spec;
}

const EinsumSpec& transpose_spec() {
  static const EinsumSpec spec = parse_einsum("..i..->..o.. => ..o..->..i..");
  return spec;
}

}  // namespace graft::shape
