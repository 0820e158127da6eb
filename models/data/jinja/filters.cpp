// The filters of strings and numbers.
#include <cmath>
#include <cstdint>

#include "framework/base/parse_number.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/formatting.h"
#include "models/data/jinja/operators.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

Value stringified(const Value& value) { return value.string() != nullptr ? value : printed(value); }

Value string_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return stringified(subject);
}

Value safe_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  TracedText markup = printed(subject);
  markup.is_markup = true;
  return markup;
}

Value escape_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  if (subject.string() != nullptr && subject.string()->is_markup) return subject;
  return escaped_for_html(printed(subject));
}

Value trim_filter(const Value& subject, const Arguments& arguments) {
  const auto [characters] = arguments.bind("chars");
  return call_method(stringified(subject), {.callee = "strip", .positional = {characters}});
}

template <Case Wanted>
Value case_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return change_case(printed(subject), Wanted);
}

Value replace_filter(const Value& subject, const Arguments& arguments) {
  const auto [old, with, most] = arguments.bind("old", "new", "count");
  const Values strings = {stringified(old), stringified(with), most.is_none() ? Value() : most};
  return call_method(stringified(subject), {.callee = "replace", .positional = strings});
}

Value format_filter(const Value& subject, const Arguments& arguments) {
  if (!arguments.named.empty()) fail("'format' takes no named arguments");
  return format_percents(printed(subject), arguments.positional);
}

// A string as it is, or so many spaces.
TracedText indentation_of(const Value& width) {
  if (width.string() != nullptr) return printed(width);
  return printed(operate(Operator::multiply, string_value(" "), width));
}

Value indent_filter(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const TracedText indentation = indentation_of(width.given_or(int64_t{4}));
  TracedText whole = printed(subject.as_string());
  whole.append("\n");  // So that a last, empty line counts.
  TracedText result;
  bool is_first = true;
  for (const TracedText& line : split_lines(whole, /*keep_ends=*/false)) {
    if (!is_first) result.append("\n");
    const bool is_indented = is_first ? first.is_true() : line.size() > 0 || blank.is_true();
    if (is_indented) result.append(indentation);
    result.append(line);
    is_first = false;
  }
  return result;
}

// transformers' own filter, which leaves HTML alone and keeps the order of keys.
Value tojson_filter(const Value& subject, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style = {.ensure_ascii = ensure_ascii.is_true(), .sort_keys = sort_keys.is_true()};
  if (!indent.given_or(None{}).is_none()) {
    style.indent = indentation_of(indent);
    style.item_separator = TracedText(",");
  }
  if (separators.is_true()) {
    const auto pair = separators.iterated();
    if (pair->items.size() != 2) fail("'tojson' takes two separators");
    style.item_separator = printed(pair->items[0]);
    style.key_separator = printed(pair->items[1]);
  }
  return to_json(subject, style);
}

Value default_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback, also_if_false] = arguments.bind("default_value", "boolean");
  const bool is_lacking = subject.is_undefined() || (also_if_false.is_true() && !subject.is_true());
  return is_lacking ? fallback.given_or(string_value("")) : subject;
}

template <class Number>
std::optional<Number> number_spelt_by(const Value& subject) {
  if (subject.string() == nullptr) return std::nullopt;
  spend_on_bytes(subject.string()->size());
  std::string_view digits = strip_view(subject.string()->bytes(), Ends::both);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  return parse_number<Number>(digits);
}

std::optional<double> float_of(const Value& subject) {
  const bool is_refused = subject.is_undefined() || subject.get<HugeInteger>() != nullptr;
  if (subject.is_number() || is_refused) return subject.as_number();
  return number_spelt_by<double>(subject);
}

Value float_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  if (const auto number = float_of(subject)) return *number;
  return fallback.given_or(0.0);
}

Value int_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  if (subject.is_integer()) return subject.as_integer();
  if (const auto integer = number_spelt_by<int64_t>(subject)) return *integer;
  const auto number = float_of(subject);
  if (!number || !std::isfinite(*number)) return fallback.given_or(int64_t{0});
  if (std::abs(*number) >= 0x1p63) fail("an integer grows beyond 64 bits");
  return static_cast<int64_t>(*number);
}

Value abs_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  const int64_t sign = std::signbit(subject.as_number()) ? -1 : 1;
  return operate(Operator::multiply, subject, sign);
}

constexpr Builtin scalar_filters[] = {
    {"trim", trim_filter},
    {"tojson", tojson_filter},
    {"string", string_filter},
    {"default", default_filter},
    {"d", default_filter},
    {"safe", safe_filter},
    {"escape", escape_filter},
    {"e", escape_filter},
    {"lower", case_filter<Case::lower>},
    {"upper", case_filter<Case::upper>},
    {"capitalize", case_filter<Case::capitalized>},
    {"title", case_filter<Case::title_of_words>},
    {"replace", replace_filter},
    {"format", format_filter},
    {"indent", indent_filter},
    {"int", int_filter},
    {"float", float_filter},
    {"abs", abs_filter},
};

}  // namespace

Value apply_filter(const Value& subject, const Arguments& arguments) {
  const Builtin* filter = find_row(scalar_filters, arguments.callee);
  if (filter == nullptr) filter = find_list_filter(arguments.callee);
  if (filter == nullptr) fail("the filter '", arguments.callee, "' is not supported");
  return filter->call(subject, arguments);
}

}  // namespace graft::jinja
