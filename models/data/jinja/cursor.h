#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/io/file_error.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/lexer.h"

namespace graft::jinja {

/// The parser's place among a template's lexemes. A "word" is a name or a symbol.
class Cursor {
 public:
  explicit Cursor(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& current() const { return lexemes_[position_]; }
  bool is_at(LexemeKind kind) const { return current().kind == kind; }

  bool is_at(std::string_view word, size_t ahead = 0) const {
    if (position_ + ahead >= lexemes_.size()) return false;
    const Lexeme& lexeme = lexemes_[position_ + ahead];
    return (lexeme.kind == LexemeKind::name || lexeme.kind == LexemeKind::symbol) && lexeme.spelling == word;
  }

  const std::string& take() { return lexemes_[is_at(LexemeKind::end) ? position_ : position_++].spelling; }

  bool skip(std::string_view word) {
    if (!is_at(word)) return false;
    take();
    return true;
  }

  void expect(std::string_view word) {
    if (!skip(word)) fail_to_find(in_quotes(word));
  }

  const std::string& take_name() {
    if (!is_at(LexemeKind::name)) fail_to_find("a name");
    return take();
  }

  void expect_tag_end() {
    if (!is_at(LexemeKind::tag_end)) fail_to_find("the end of the tag");
    take();
  }

  [[noreturn]] void fail_to_find(std::string_view wanted) const {
    fail("expected ", wanted, ", not ", in_quotes(current().spelling));
  }

  /// Hold one in each function that can come to call itself.
  Level descend() { return {depth_, deepest_nesting}; }

 private:
  std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace graft::jinja
