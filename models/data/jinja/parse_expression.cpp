// Recursive descent. From the loosest binding to the tightest:
//
//   if-else;  or;  and;  not;  == < in;  + -;  ~;  * / // %;  **;  filters and tests;  a sign;  . [] ()
#include "models/data/jinja/parse_expression.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "models/data/jinja/budget.h"

namespace graft::jinja {
namespace {

// How tightly an operator binds.
enum Tightness : int { comparisons, sums, concatenations, products, powers, operands };

struct OperatorSpelling {
  std::string_view word;
  Operator operation;
  Tightness tightness;
};

constexpr OperatorSpelling operator_spellings[] = {
    {"==", Operator::equal, comparisons},     {"!=", Operator::not_equal, comparisons},
    {"<", Operator::less, comparisons},       {"<=", Operator::less_or_equal, comparisons},
    {">", Operator::greater, comparisons},    {">=", Operator::greater_or_equal, comparisons},
    {"in", Operator::in, comparisons},        {"+", Operator::add, sums},
    {"-", Operator::subtract, sums},          {"~", Operator::concatenate, concatenations},
    {"*", Operator::multiply, products},      {"/", Operator::divide, products},
    {"//", Operator::floor_divide, products}, {"%", Operator::modulo, products},
    {"**", Operator::power, powers},
};

std::optional<Operator> take_operator(Cursor& cursor, int tightness) {
  if (tightness == comparisons && cursor.is_at("not") && cursor.is_at("in", /*ahead=*/1)) {
    cursor.take();
    cursor.take();
    return Operator::not_in;
  }
  for (const OperatorSpelling& spelling : operator_spellings) {
    if (spelling.tightness == tightness && cursor.skip(spelling.word)) return spelling.operation;
  }
  return std::nullopt;
}

Expression new_node(const Cursor& cursor, ExpressionKind kind) {
  return {.kind = kind, .line = cursor.current().line};
}

Expression constant_node(const Cursor& cursor, Value value) {
  return {.line = cursor.current().line, .constant = std::move(value)};
}

// A chain such as a.b.c deepens the tree without deepening the parser's own recursion.
void add_operand(Expression& parent, Expression operand) {
  parent.depth = std::max(parent.depth, operand.depth + 1);
  if (parent.depth > deepest_nesting) fail("the template nests more than ", deepest_nesting, " levels deep");
  parent.operands.push_back(std::move(operand));
}

Expression node_around(const Cursor& cursor, ExpressionKind kind, Expression first) {
  Expression parent = new_node(cursor, kind);
  add_operand(parent, std::move(first));
  return parent;
}

// Calls `parse_item` for each item up to the closing bracket. A comma may follow the last.
template <class ParseItem>
void parse_items(Cursor& cursor, std::string_view closing, const ParseItem& parse_item) {
  while (!cursor.skip(closing)) {
    parse_item();
    if (!cursor.skip(",")) return cursor.expect(closing);
  }
}

void parse_arguments(Cursor& cursor, Expression& call) {
  if (!cursor.skip("(")) return;
  parse_items(cursor, ")", [&] {
    if (cursor.is_at("*") || cursor.is_at("**")) fail("arguments with '*' are not supported");
    std::string keyword;
    if (cursor.is_at("=", /*ahead=*/1)) {
      keyword = cursor.take_name();
      cursor.take();
    }
    add_operand(call, parse_expression(cursor));
    call.operands.back().keyword = std::move(keyword);
  });
}

Expression parse_name(Cursor& cursor) {
  if (cursor.skip("true") || cursor.skip("True")) return constant_node(cursor, true);
  if (cursor.skip("false") || cursor.skip("False")) return constant_node(cursor, false);
  if (cursor.skip("none") || cursor.skip("None")) return constant_node(cursor, None{});
  const bool is_call = cursor.is_at("(", /*ahead=*/1);
  Expression named = new_node(cursor, is_call ? ExpressionKind::call : ExpressionKind::variable);
  named.name = cursor.take();
  parse_arguments(cursor, named);
  return named;
}

template <class Number>
Expression parse_constant(Cursor& cursor) {
  const std::optional<Number> number = parse_number<Number>(cursor.current().spelling);
  if (!number) fail("the number ", in_quotes(cursor.current().spelling), " does not fit 64 bits");
  cursor.take();
  return constant_node(cursor, *number);
}

Expression parse_brackets(Cursor& cursor) {
  Expression result = new_node(cursor, ExpressionKind::tuple);
  if (cursor.skip("(")) {
    if (!cursor.is_at(")")) result = parse_expressions(cursor);
    cursor.expect(")");
  } else if (cursor.skip("[")) {
    result.kind = ExpressionKind::list;
    parse_items(cursor, "]", [&] { add_operand(result, parse_expression(cursor)); });
  } else if (cursor.skip("{")) {
    result.kind = ExpressionKind::dict;
    parse_items(cursor, "}", [&] {
      add_operand(result, parse_expression(cursor));
      cursor.expect(":");
      add_operand(result, parse_expression(cursor));
    });
  } else {
    cursor.fail_to_find("an expression");
  }
  return result;
}

Expression parse_primary(Cursor& cursor) {
  if (cursor.is_at(LexemeKind::name)) return parse_name(cursor);
  if (cursor.is_at(LexemeKind::integer)) return parse_constant<int64_t>(cursor);
  if (cursor.is_at(LexemeKind::real)) return parse_constant<double>(cursor);
  if (!cursor.is_at(LexemeKind::string)) return parse_brackets(cursor);
  std::string joined;
  while (cursor.is_at(LexemeKind::string)) joined += cursor.take();
  return constant_node(cursor, string_value(joined));
}

// After the dot.
Expression parse_member(Cursor& cursor, Expression whole) {
  Expression member = node_around(cursor, ExpressionKind::item, std::move(whole));
  if (cursor.is_at(LexemeKind::integer)) {
    member.name = cursor.current().spelling;
    add_operand(member, parse_constant<int64_t>(cursor));
    return member;
  }
  member.name = cursor.take_name();
  member.kind = cursor.is_at("(") ? ExpressionKind::method : ExpressionKind::attribute;
  parse_arguments(cursor, member);
  return member;
}

// After the opening bracket.
Expression parse_subscript(Cursor& cursor, Expression whole) {
  Expression subscript = node_around(cursor, ExpressionKind::item, std::move(whole));
  const auto parse_bound = [&] {
    const bool is_left_out = cursor.is_at(":") || cursor.is_at("]");
    add_operand(subscript, is_left_out ? constant_node(cursor, None{}) : parse_expression(cursor));
  };
  parse_bound();
  if (cursor.skip(":")) {
    subscript.kind = ExpressionKind::slice;
    parse_bound();
    cursor.skip(":");
    parse_bound();
  }
  cursor.expect("]");
  const TracedText* key = subscript.operands[1].constant.string();
  subscript.name = key != nullptr && key->size() > 0 ? key->bytes() : "[...]";
  return subscript;
}

Expression parse_postfixes(Cursor& cursor, Expression subject) {
  while (true) {
    if (cursor.skip(".")) {
      subject = parse_member(cursor, std::move(subject));
    } else if (cursor.skip("[")) {
      subject = parse_subscript(cursor, std::move(subject));
    } else {
      return subject;
    }
  }
}

// As in `x is divisibleby 3`.
bool is_at_bare_argument(const Cursor& cursor) {
  for (const std::string_view word : {"else", "or", "and", "if", "is"}) {
    if (cursor.is_at(word)) return false;
  }
  if (cursor.is_at(LexemeKind::symbol)) return cursor.is_at("[") || cursor.is_at("{");
  return !cursor.is_at(LexemeKind::tag_end);
}

// After `is`.
Expression parse_test(Cursor& cursor, Expression subject) {
  const bool is_negated = cursor.skip("not");
  Expression test = node_around(cursor, ExpressionKind::test, std::move(subject));
  test.name = cursor.take_name();
  if (is_at_bare_argument(cursor)) {
    add_operand(test, parse_postfixes(cursor, parse_primary(cursor)));
  } else {
    parse_arguments(cursor, test);
  }
  if (is_negated) return node_around(cursor, ExpressionKind::negation, std::move(test));
  return test;
}

Expression parse_signed(Cursor& cursor) {
  if (!cursor.is_at("-") && !cursor.is_at("+")) return parse_postfixes(cursor, parse_primary(cursor));
  const Level level = cursor.descend();
  const bool is_negative = cursor.take() == "-";
  Expression sum = node_around(cursor, ExpressionKind::operation, constant_node(cursor, int64_t{0}));
  sum.operators = {is_negative ? Operator::subtract : Operator::add};
  add_operand(sum, parse_signed(cursor));
  return sum;
}

Expression parse_filtered(Cursor& cursor) {
  Expression subject = parse_signed(cursor);
  while (true) {
    if (cursor.skip("|")) {
      subject = parse_filter(cursor, std::move(subject));
    } else if (cursor.skip("is")) {
      subject = parse_test(cursor, std::move(subject));
    } else {
      return subject;
    }
  }
}

Expression parse_operations(Cursor& cursor, int tightness) {
  if (tightness == operands) return parse_filtered(cursor);
  Expression first = parse_operations(cursor, tightness + 1);
  std::optional<Operator> operation = take_operator(cursor, tightness);
  if (!operation) return first;
  const ExpressionKind kind =
      tightness == comparisons ? ExpressionKind::comparison : ExpressionKind::operation;
  Expression chain = node_around(cursor, kind, std::move(first));
  for (; operation; operation = take_operator(cursor, tightness)) {
    chain.operators.push_back(*operation);
    add_operand(chain, parse_operations(cursor, tightness + 1));
  }
  return chain;
}

Expression parse_negation(Cursor& cursor) {
  const Level level = cursor.descend();
  if (!cursor.skip("not")) return parse_operations(cursor, comparisons);
  return node_around(cursor, ExpressionKind::negation, parse_negation(cursor));
}

Expression parse_logic(Cursor& cursor, ExpressionKind kind) {
  const bool is_or = kind == ExpressionKind::disjunction;
  const std::string_view word = is_or ? "or" : "and";
  const auto parse_operand = [&] {
    return is_or ? parse_logic(cursor, ExpressionKind::conjunction) : parse_negation(cursor);
  };
  Expression first = parse_operand();
  if (!cursor.is_at(word)) return first;
  Expression chain = node_around(cursor, kind, std::move(first));
  while (cursor.skip(word)) add_operand(chain, parse_operand());
  return chain;
}

}  // namespace

Expression parse_expression(Cursor& cursor) {
  Expression result = parse_logic(cursor, ExpressionKind::disjunction);
  while (cursor.skip("if")) {
    const Level level = cursor.descend();
    result = node_around(cursor, ExpressionKind::choice, std::move(result));
    add_operand(result, parse_logic(cursor, ExpressionKind::disjunction));
    const bool has_else = cursor.skip("else");
    add_operand(result,
                has_else ? parse_expression(cursor) : constant_node(cursor, Undefined{.name = "else"}));
  }
  return result;
}

Expression parse_expressions(Cursor& cursor, Choices choices) {
  const auto parse_item = [&] {
    if (choices == Choices::included) return parse_expression(cursor);
    return parse_logic(cursor, ExpressionKind::disjunction);
  };
  Expression first = parse_item();
  if (!cursor.is_at(",")) return first;
  Expression tuple = node_around(cursor, ExpressionKind::tuple, std::move(first));
  while (cursor.skip(",") && !cursor.is_at(")") && !cursor.is_at(LexemeKind::tag_end))
    add_operand(tuple, parse_item());
  return tuple;
}

Expression parse_filter(Cursor& cursor, Expression subject) {
  Expression filter = node_around(cursor, ExpressionKind::filter, std::move(subject));
  filter.name = cursor.take_name();
  parse_arguments(cursor, filter);
  return filter;
}

}  // namespace graft::jinja
