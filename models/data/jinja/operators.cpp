#include "models/data/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/formatting.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

// Wide enough for the product of any two of a template's integers.
__extension__ using WideInteger = __int128;

int64_t narrowed(WideInteger wide) {
  const auto narrow = static_cast<int64_t>(wide);
  if (narrow != wide) fail("an integer grows beyond 64 bits");
  return narrow;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; --exponent) {
    spend(1);
    result = narrowed(WideInteger{result} * base);
  }
  return result;
}

double float_power(double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (!std::isfinite(result)) fail(base, " ** ", exponent, " is no finite number");
  return result;
}

// Python rounds a quotient down, so a remainder has the sign of the divisor.
template <class Number>
Number with_sign_of_divisor(Number remainder, Number divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

int64_t integer_arithmetic(Operator operation, WideInteger left, WideInteger right) {
  if (operation == Operator::add) return narrowed(left + right);
  if (operation == Operator::subtract) return narrowed(left - right);
  if (operation == Operator::multiply) return narrowed(left * right);
  if (operation == Operator::power) return integer_power(narrowed(left), narrowed(right));
  const WideInteger remainder = with_sign_of_divisor(left % right, right);
  return narrowed(operation == Operator::modulo ? remainder : (left - remainder) / right);
}

double float_arithmetic(Operator operation, double left, double right) {
  if (operation == Operator::add) return left + right;
  if (operation == Operator::subtract) return left - right;
  if (operation == Operator::multiply) return left * right;
  if (operation == Operator::divide) return left / right;
  if (operation == Operator::power) return float_power(left, right);
  const double remainder = with_sign_of_divisor(std::fmod(left, right), right);
  return operation == Operator::modulo ? remainder : std::round((left - remainder) / right);
}

Value arithmetic(Operator operation, const Value& left, const Value& right) {
  const double first = left.as_number();
  const double second = right.as_number();
  const bool divides =
      operation == Operator::divide || operation == Operator::floor_divide || operation == Operator::modulo;
  if (divides && second == 0) fail("division by zero");
  const bool gives_fraction = operation == Operator::divide || (operation == Operator::power && second < 0);
  if (left.is_integer() && right.is_integer() && !gives_fraction)
    return integer_arithmetic(operation, left.as_integer(), right.as_integer());
  return float_arithmetic(operation, first, second);
}

Value concatenated(Value left, const Value& right) {
  if (left.string() == nullptr || left.string()->is_markup) left = printed(left);
  print(right, left.own_string());
  return left;
}

TracedText joined_as_markup(const TracedText& left, const TracedText& right) {
  TracedText result;
  for (const TracedText* part : {&left, &right})
    result.append(part->is_markup ? *part : escaped_for_html(*part));
  result.is_markup = true;
  return result;
}

Value added(Value left, const Value& right) {
  if (left.string() != nullptr && right.string() != nullptr) {
    if (left.string()->is_markup || right.string()->is_markup)
      return joined_as_markup(*left.string(), *right.string());
    return concatenated(std::move(left), right);
  }
  if (are_like_sequences(left, right)) {
    Values items = left.sequence()->items;
    items.insert(items.end(), right.sequence()->items.begin(), right.sequence()->items.end());
    return {std::move(items), left.sequence()->kind};
  }
  if (!left.is_number() || !right.is_number())
    fail("cannot add ", left.description(), " and ", right.description());
  return arithmetic(Operator::add, left, right);
}

Value repeated(const Value& unit, int64_t times) {
  if (!unit.is_true()) return unit;
  if (unit.string() != nullptr) {
    TracedText result;
    for (; times > 0; --times) result.append(*unit.string());
    return result;
  }
  const Values& items = unit.sequence()->items;
  Values result;
  for (; times > 0; --times) {
    spend_on_bytes(items.size() * sizeof(Value));
    result.insert(result.end(), items.begin(), items.end());
  }
  return {std::move(result), unit.sequence()->kind};
}

Value multiplied(const Value& left, const Value& right) {
  if (left.string() != nullptr || left.sequence() != nullptr) return repeated(left, right.as_integer());
  if (right.string() != nullptr || right.sequence() != nullptr) return repeated(right, left.as_integer());
  return arithmetic(Operator::multiply, left, right);
}

bool is_in(const Value& part, const Value& whole) {
  if (whole.string() != nullptr)
    return find_part(whole.string()->bytes(), part.as_string().bytes()) != std::string_view::npos;
  if (whole.mapping() != nullptr) return find_key(whole.as_entries(), part) != nullptr;
  if (whole.sequence() == nullptr && !whole.is_undefined()) fail("cannot search in ", whole.description());
  const auto sequence = whole.iterated();
  const auto is_part = [&](const Value& item) { return are_equal(item, part); };
  return std::any_of(sequence->items.begin(), sequence->items.end(), is_part);
}

}  // namespace

bool is_less(const Value& left, const Value& right) {
  spend(1);
  if (left.is_integer() && right.is_integer()) return left.as_integer() < right.as_integer();
  if (left.is_number() && right.is_number()) {
    // NaN has no place in an order, and would lead a sort astray.
    if (std::isnan(left.as_number()) || std::isnan(right.as_number())) fail("cannot compare with NaN");
    return left.as_number() < right.as_number();
  }
  if (left.string() != nullptr && right.string() != nullptr) {
    spend_on_bytes(std::min(left.string()->size(), right.string()->size()));
    return left.string()->bytes() < right.string()->bytes();
  }
  if (!are_like_sequences(left, right))
    fail("cannot compare ", left.description(), " with ", right.description());
  const Values& first = left.sequence()->items;
  const Values& second = right.sequence()->items;
  const auto [one, other] =
      std::mismatch(first.begin(), first.end(), second.begin(), second.end(), are_equal);
  return other != second.end() && (one == first.end() || is_less(*one, *other));
}

Value operate(Operator operation, Value left, const Value& right) {
  if (operation == Operator::modulo && left.string() != nullptr) {
    const bool is_tuple = right.sequence() != nullptr && right.sequence()->kind == SequenceKind::tuple;
    return format_percents(*left.string(), is_tuple ? right.sequence()->items : Values{right});
  }
  switch (operation) {  // clang-format off
    case Operator::add: return added(std::move(left), right);
    case Operator::multiply: return multiplied(left, right);
    case Operator::concatenate: return concatenated(std::move(left), right);
    case Operator::equal: return are_equal(left, right);
    case Operator::not_equal: return !are_equal(left, right);
    case Operator::less: return is_less(left, right);
    case Operator::less_or_equal: return !is_less(right, left);
    case Operator::greater: return is_less(right, left);
    case Operator::greater_or_equal: return !is_less(left, right);
    case Operator::in: return is_in(left, right);
    case Operator::not_in: return !is_in(left, right);
    default: return arithmetic(operation, left, right);
  }  // clang-format on
}

}  // namespace graft::jinja
