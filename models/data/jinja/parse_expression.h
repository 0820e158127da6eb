#pragma once

#include "models/data/jinja/cursor.h"
#include "models/data/jinja/syntax.h"

namespace graft::jinja {

Expression parse_expression(Cursor& cursor);

/// Whether `a if b else c` may follow. In the head of a loop, `if` chooses the items instead.
enum class Choices : bool { excluded, included };

/// An expression, or several with commas between them, which make a tuple.
Expression parse_expressions(Cursor& cursor, Choices choices = Choices::included);

/// One filter, from its name on.
Expression parse_filter(Cursor& cursor, Expression subject);

}  // namespace graft::jinja
