#pragma once

#include <string>
#include <vector>

#include "models/data/jinja/operators.h"
#include "models/data/jinja/value.h"

// A parsed template.

namespace graft::jinja {

/// The comments show the operands as a, b, c, d.
enum class ExpressionKind {
  constant,
  variable,     ///< name
  list,         ///< [a, b]
  tuple,        ///< (a, b)
  dict,         ///< {a: b, c: d}
  attribute,    ///< a.name
  item,         ///< a[b]
  slice,        ///< a[b:c:d]
  call,         ///< name(a, b)
  method,       ///< a.name(b, c)
  filter,       ///< a | name(b, c)
  test,         ///< a is name(b)
  operation,    ///< a + b
  comparison,   ///< a < b <= c
  negation,     ///< not a
  conjunction,  ///< a and b
  disjunction,  ///< a or b
  choice,       ///< a if b else c
  captured,     ///< What the body of a `set` or `filter` block writes.
};

struct Expression {
  ExpressionKind kind = ExpressionKind::constant;
  int line = 0;
  int depth = 1;
  std::string name;
  Value constant;
  std::vector<Expression> operands;
  std::vector<Operator> operators;  ///< One between each two operands of an operation or a comparison.
  std::string keyword;              ///< If it is a named argument of a call.
};

using Block = std::vector<Statement>;

/// The comments show the expressions as a, b and the blocks as A, B.
enum class StatementKind {
  print,          ///< {{ a }}, and plain text
  branch,         ///< if a: A, elif b: B, else: C
  loop,           ///< for names in a [if b]: A, else: B
  assign,         ///< set names = a. With a block A, `a` is made of what that writes.
  assign_member,  ///< set names[0].names[1] = a, likewise
  filter,         ///< filter a: A
  scope,          ///< with names = a, b: A
  macro,          ///< macro names[0](the other names, the last of which have the defaults a, b): A
  generation,     ///< generation: A
  leave_loop,     ///< break
  next_item,      ///< continue
};

struct Statement {
  StatementKind kind = StatementKind::print;
  int line = 0;
  std::vector<std::string> names;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

struct Program {
  std::string name;  ///< What errors call it.
  Block body;
  bool has_generation_blocks = false;
};

}  // namespace graft::jinja
