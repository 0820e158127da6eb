#pragma once

#include <string_view>

#include "models/data/jinja/value.h"

// Jinja's operators, which are Python's.

namespace graft::jinja {

enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  concatenate,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in,
  not_in,
};

Value operate(Operator operation, Value left, const Value& right);

/// Throws unless both are numbers, strings or lists.
bool is_less(const Value& left, const Value& right);

}  // namespace graft::jinja
