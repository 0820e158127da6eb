#include "models/data/jinja/parse.h"

#include <initializer_list>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/cursor.h"
#include "models/data/jinja/parse_expression.h"

namespace graft::jinja {
namespace {

class StatementParser {
 public:
  StatementParser(Cursor& cursor, Program& program) : cursor_(cursor), program_(program) {}

  // Stops at the template's end, or before the name of a tag that is one of these.
  Block parse_statements(std::initializer_list<std::string_view> closers) {
    const Level level = cursor_.descend();
    Block block;
    while (!cursor_.is_at(LexemeKind::end)) {
      Statement statement = {.line = cursor_.current().line};
      const LexemeKind kind = cursor_.current().kind;
      const std::string& spelling = cursor_.take();
      if (kind == LexemeKind::text) {
        statement.expressions.push_back({.line = statement.line, .constant = string_value(spelling)});
      } else {
        for (const std::string_view closer : closers) {
          if (kind == LexemeKind::block_begin && cursor_.is_at(closer)) return block;
        }
        kind == LexemeKind::block_begin ? parse_tag(statement) : parse_print(statement);
        cursor_.expect_tag_end();
      }
      block.push_back(std::move(statement));
    }
    return block;
  }

 private:
  // Reads the end of the opening tag and a block. Gives the name of the tag that closes it.
  std::string_view parse_body(Statement& statement, std::initializer_list<std::string_view> closers) {
    cursor_.skip(":");
    cursor_.expect_tag_end();
    statement.blocks.push_back(parse_statements(closers));
    if (cursor_.is_at(LexemeKind::end))
      fail("the block that starts in line ", statement.line, " lacks its '", *closers.begin(), "'");
    return cursor_.take();
  }

  // A body that no `break` can leave.
  void parse_closed_body(Statement& statement, std::string_view closer) {
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    parse_body(statement, {closer});
    is_in_loop_ = was_in_loop;
  }

  void parse_print(Statement& statement) { statement.expressions.push_back(parse_expressions(cursor_)); }

  // From the tag's name up to the marks that close the statement's last tag.
  void parse_tag(Statement& statement) {
    const std::string& tag = cursor_.take_name();
    if (tag == "if") return parse_branch(statement);
    if (tag == "for") return parse_loop(statement);
    if (tag == "set") return parse_assignment(statement);
    if (tag == "macro") return parse_macro(statement);
    if (tag == "with") return parse_scope(statement);
    if (tag == "filter") return parse_filter_block(statement);
    if (tag == "generation") return parse_generation(statement);
    if (tag == "break" || tag == "continue") {
      if (!is_in_loop_) fail("'", tag, "' is outside a loop");
      statement.kind = tag == "break" ? StatementKind::leave_loop : StatementKind::next_item;
      return;
    }
    if (tag.starts_with("end") || tag == "else" || tag == "elif") fail(in_quotes(tag), " is out of place");
    fail("the tag ", in_quotes(tag), " is not supported");
  }

  void parse_branch(Statement& statement) {
    statement.kind = StatementKind::branch;
    std::string_view closer = "elif";
    while (closer == "elif") {
      statement.expressions.push_back(parse_expressions(cursor_));
      closer = parse_body(statement, {"endif", "elif", "else"});
    }
    if (closer == "else") parse_body(statement, {"endif"});
  }

  void parse_targets(Statement& statement) {
    const bool has_brackets = cursor_.skip("(");
    do {
      statement.names.push_back(cursor_.take_name());
    } while (cursor_.skip(","));
    if (has_brackets) cursor_.expect(")");
  }

  void parse_loop(Statement& statement) {
    statement.kind = StatementKind::loop;
    parse_targets(statement);
    cursor_.expect("in");
    statement.expressions.push_back(parse_expressions(cursor_, Choices::excluded));
    if (cursor_.skip("if")) statement.expressions.push_back(parse_expression(cursor_));
    if (cursor_.is_at("recursive")) fail("'recursive' loops are not supported");
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    const std::string_view closer = parse_body(statement, {"endfor", "else"});
    is_in_loop_ = was_in_loop;
    if (closer == "else") parse_body(statement, {"endfor"});
  }

  Expression captured_text() const {
    return {.kind = ExpressionKind::captured, .line = cursor_.current().line};
  }

  Expression parse_further_filters(Expression subject) {
    while (cursor_.skip("|")) subject = parse_filter(cursor_, std::move(subject));
    return subject;
  }

  void parse_assignment(Statement& statement) {
    statement.kind = StatementKind::assign;
    parse_targets(statement);
    if (statement.names.size() == 1 && cursor_.skip(".")) {
      statement.kind = StatementKind::assign_member;
      statement.names.push_back(cursor_.take_name());
    }
    if (cursor_.skip("=")) {
      statement.expressions.push_back(parse_expressions(cursor_));
    } else {
      statement.expressions.push_back(parse_further_filters(captured_text()));
      parse_closed_body(statement, "endset");
    }
  }

  void parse_filter_block(Statement& statement) {
    statement.kind = StatementKind::filter;
    statement.expressions.push_back(parse_further_filters(parse_filter(cursor_, captured_text())));
    parse_closed_body(statement, "endfilter");
  }

  void parse_macro(Statement& statement) {
    statement.kind = StatementKind::macro;
    statement.names.push_back(cursor_.take_name());
    cursor_.expect("(");
    while (!cursor_.skip(")")) {
      if (statement.names.size() > 1) cursor_.expect(",");
      statement.names.push_back(cursor_.take_name());
      if (cursor_.skip("=")) {
        statement.expressions.push_back(parse_expression(cursor_));
      } else if (!statement.expressions.empty()) {
        fail("the parameter ", in_quotes(statement.names.back()),
             " needs a default, as one before it has one");
      }
    }
    parse_closed_body(statement, "endmacro");
  }

  void parse_scope(Statement& statement) {
    statement.kind = StatementKind::scope;
    while (!cursor_.is_at(LexemeKind::tag_end)) {
      if (!statement.names.empty()) cursor_.expect(",");
      statement.names.push_back(cursor_.take_name());
      cursor_.expect("=");
      statement.expressions.push_back(parse_expression(cursor_));
    }
    parse_body(statement, {"endwith"});
  }

  void parse_generation(Statement& statement) {
    statement.kind = StatementKind::generation;
    program_.has_generation_blocks = true;
    parse_closed_body(statement, "endgeneration");
  }

  Cursor& cursor_;
  Program& program_;
  bool is_in_loop_ = false;
};

}  // namespace

Program parse(std::string_view source, const std::string& name) {
  if (source.size() > longest_source)
    throw file_error(name, "the template has ", source.size(), " bytes, and the limit is ", longest_source);
  Cursor cursor(lex(source, name));
  Program program = {.name = name};
  try {
    program.body = StatementParser(cursor, program).parse_statements({});
  } catch (const Fault& fault) {
    throw file_error(name, "line ", cursor.current().line, ": ", fault.what());
  }
  return program;
}

}  // namespace graft::jinja
