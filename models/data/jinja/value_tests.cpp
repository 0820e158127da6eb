// What follows `is`.
#include <cstdint>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/operators.h"

namespace graft::jinja {
namespace {

bool is_iterable(const Value& value) {
  return value.string() != nullptr || value.sequence() != nullptr || value.mapping() != nullptr ||
         value.is_undefined();
}

bool is_indexable(const Value& value) {
  return value.sequence() != nullptr ? value.sequence()->kind != SequenceKind::generator : is_iterable(value);
}

bool is_boolean(const Value& value) { return value.get<bool>() != nullptr; }
bool is_huge(const Value& value) { return value.get<HugeInteger>() != nullptr; }

bool leaves_remainder(const Value& value, const Value& divisor) {
  return operate(Operator::modulo, value, divisor).is_true();
}

// Only for the values of which Python has a single one.
bool is_same_as(const Value& value, const Value& other) {
  if (!other.is_none() && !is_boolean(other)) fail("'sameas' is supported for true, false and none only");
  return is_boolean(value) == is_boolean(other) && are_equal(value, other);
}

struct PropertyTest {
  std::string_view name;
  bool (*holds)(const Value& value);
};

constexpr PropertyTest property_tests[] = {
    {"defined", [](const Value& value) { return !value.is_undefined(); }},
    {"undefined", [](const Value& value) { return value.is_undefined(); }},
    {"none", [](const Value& value) { return value.is_none(); }},
    {"string", [](const Value& value) { return value.string() != nullptr; }},
    {"mapping", [](const Value& value) { return value.mapping() != nullptr; }},
    {"iterable", is_iterable},
    {"sequence", is_indexable},
    {"boolean", is_boolean},
    {"true", [](const Value& value) { return is_boolean(value) && value.is_true(); }},
    {"false", [](const Value& value) { return is_boolean(value) && !value.is_true(); }},
    {"number", [](const Value& value) { return value.is_number() || is_huge(value); }},
    {"integer", [](const Value& value) { return value.get<int64_t>() != nullptr || is_huge(value); }},
    {"float", [](const Value& value) { return value.get<double>() != nullptr; }},
    {"odd", [](const Value& value) { return leaves_remainder(value, int64_t{2}); }},
    {"even", [](const Value& value) { return !leaves_remainder(value, int64_t{2}); }},
};

struct ComparisonTest {
  std::string_view name;
  Operator comparison;
};

constexpr ComparisonTest comparison_tests[] = {
    {"equalto", Operator::equal},
    {"eq", Operator::equal},
    {"==", Operator::equal},
    {"ne", Operator::not_equal},
    {"!=", Operator::not_equal},
    {"lessthan", Operator::less},
    {"lt", Operator::less},
    {"<", Operator::less},
    {"le", Operator::less_or_equal},
    {"<=", Operator::less_or_equal},
    {"greaterthan", Operator::greater},
    {"gt", Operator::greater},
    {">", Operator::greater},
    {"ge", Operator::greater_or_equal},
    {">=", Operator::greater_or_equal},
    {"in", Operator::in},
};

Value only_argument(const Arguments& arguments) {
  if (arguments.positional.empty()) fail("the test '", arguments.callee, "' needs an argument");
  return arguments.bind("other")[0];
}

}  // namespace

bool passes_test(const Value& subject, const Arguments& arguments) {
  if (const PropertyTest* test = find_row(property_tests, arguments.callee)) {
    arguments.bind();
    return test->holds(subject);
  }
  if (const ComparisonTest* test = find_row(comparison_tests, arguments.callee))
    return operate(test->comparison, subject, only_argument(arguments)).is_true();
  if (arguments.callee == "divisibleby") return !leaves_remainder(subject, only_argument(arguments));
  if (arguments.callee == "sameas") return is_same_as(subject, only_argument(arguments));
  fail("the test '", arguments.callee, "' is not supported");
}

}  // namespace graft::jinja
