// The filters of lists and dicts.
#include <algorithm>
#include <cstdint>

#include "framework/base/parse_number.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/lookup.h"
#include "models/data/jinja/operators.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

Values copy_of_items(const Value& subject) {
  const auto sequence = subject.iterated();
  spend(sequence->items.size());
  return sequence->items;
}

// What a path such as "function.name" or "calls.0" leads to. Without a path, the item itself.
Value follow_path(Value item, const Value& path, const Value& fallback = {}) {
  const auto step_to = [&](const Value& key) {
    item = item_of(item, key, "attribute");
    if (item.is_undefined() && !fallback.is_none()) item = fallback.given_or(item);
  };
  if (path.given_or(None{}).is_none()) return item;
  if (path.string() == nullptr || find_part(path.string()->bytes(), ".") == std::string_view::npos) {
    step_to(path);
    return item;
  }
  for (const TracedText& step : split(*path.string(), ".", /*most=*/-1)) {
    const auto index = parse_number<int64_t>(step.bytes());
    step_to(index ? Value(*index) : Value(step));
  }
  return item;
}

// Each item after the key that it is compared by. Jinja ignores case unless it is told otherwise.
Entries with_keys(const Value& subject, const Value& path, const Value& case_sensitive) {
  Entries keyed;
  for (Value& item : copy_of_items(subject)) {
    Value key = follow_path(item, path);
    if (key.string() != nullptr && !case_sensitive.is_true()) key = change_case(*key.string(), Case::lower);
    keyed.emplace_back(std::move(key), std::move(item));
  }
  return keyed;
}

Values sorted_by_keys(Entries keyed, bool descending) {
  std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& left, const auto& right) {
    return descending ? is_less(right.first, left.first) : is_less(left.first, right.first);
  });
  Values items;
  for (auto& entry : keyed) items.push_back(std::move(entry.second));
  return items;
}

// For a filter that calls another: the callee is the positional argument here, and takes all that follow.
Arguments passed_on(const Arguments& arguments, size_t place) {
  const auto rest = arguments.positional.begin() + static_cast<ptrdiff_t>(place) + 1;
  return {.callee = arguments.positional[place].as_string().bytes(),
          .positional = Values(rest, arguments.positional.end()),
          .named = arguments.named};
}

Value length_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  if (subject.string() != nullptr) return static_cast<int64_t>(count_characters(subject.string()->bytes()));
  if (subject.mapping() != nullptr) return static_cast<int64_t>(subject.as_entries().size());
  if (subject.sequence() == nullptr && !subject.is_undefined())
    fail("cannot take the length of ", subject.description());
  return static_cast<int64_t>(subject.iterated()->items.size());
}

Value list_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return copy_of_items(subject);
}

template <Ends Which>
Value end_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  const auto sequence = subject.iterated();
  if (sequence->items.empty()) return Undefined{.name = Which == Ends::left ? "first" : "last"};
  return Which == Ends::left ? sequence->items.front() : sequence->items.back();
}

Value reverse_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  if (subject.string() != nullptr) return slice_of(subject, None{}, None{}, int64_t{-1});
  Values items = copy_of_items(subject);
  std::reverse(items.begin(), items.end());
  return {std::move(items), SequenceKind::generator};
}

Value join_filter(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  Values parts = copy_of_items(subject);
  for (Value& part : parts) part = printed(follow_path(part, path));
  return call_method(printed(separator), {.callee = "join", .positional = {Value(std::move(parts))}});
}

Value items_filter(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return {subject.is_undefined() ? Values() : pairs_of(subject.as_entries()), SequenceKind::generator};
}

Value sort_filter(const Value& subject, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  return sorted_by_keys(with_keys(subject, path, case_sensitive), reverse.is_true());
}

Value dictsort_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind("case_sensitive", "by", "reverse");
  const int64_t place_in_pair = are_equal(by, string_value("value")) ? 1 : 0;
  const Value pairs = pairs_of(subject.as_entries());
  return sorted_by_keys(with_keys(pairs, place_in_pair, case_sensitive), reverse.is_true());
}

template <bool Largest>
Value extreme_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Values sorted = sorted_by_keys(with_keys(subject, path, case_sensitive), /*descending=*/Largest);
  return sorted.empty() ? Undefined{.name = Largest ? "max" : "min"} : sorted.front();
}

Value unique_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  Entries seen;
  Values items;
  for (const auto& [key, item] : with_keys(subject, path, case_sensitive)) {
    if (find_key(seen, key) != nullptr) continue;
    seen.emplace_back(key, item);
    items.push_back(item);
  }
  return {std::move(items), SequenceKind::generator};
}

Value sum_filter(const Value& subject, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.given_or(int64_t{0});
  for (const Value& item : copy_of_items(subject))
    total = operate(Operator::add, total, follow_path(item, path));
  return total;
}

// map("upper") or map(attribute="role", default="user"). Like `select`, it takes what is false as empty.
Value map_filter(const Value& subject, const Arguments& arguments) {
  Values items = subject.is_true() ? copy_of_items(subject) : Values();
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    for (Value& item : items) item = follow_path(item, path, fallback);
  } else {
    const Arguments filter = passed_on(arguments, 0);
    if (filter.callee == "map") fail("'map' of 'map' is not supported");  // It would recurse without a bound.
    for (Value& item : items) item = apply_filter(item, filter);
  }
  return {std::move(items), SequenceKind::generator};
}

// select("odd"), rejectattr("role", "equalto", "system") and the like. Without a test, truth decides.
template <bool Keeps, bool ByAttribute>
Value select_filter(const Value& subject, const Arguments& arguments) {
  if (ByAttribute && arguments.positional.empty()) fail("'", arguments.callee, "' needs an attribute");
  const Value path = ByAttribute ? arguments.positional[0] : Value();
  const size_t place_of_test = ByAttribute ? 1 : 0;
  const bool has_test = arguments.positional.size() > place_of_test;
  const Arguments test = has_test ? passed_on(arguments, place_of_test) : Arguments();
  Values chosen;
  for (Value& item : subject.is_true() ? copy_of_items(subject) : Values()) {
    const Value tested = follow_path(item, path);
    const bool passes = has_test ? passes_test(tested, test) : tested.is_true();
    if (passes == Keeps) chosen.push_back(std::move(item));
  }
  return {std::move(chosen), SequenceKind::generator};
}

constexpr Builtin list_filters[] = {
    {"length", length_filter},
    {"count", length_filter},
    {"list", list_filter},
    {"first", end_filter<Ends::left>},
    {"last", end_filter<Ends::right>},
    {"reverse", reverse_filter},
    {"join", join_filter},
    {"items", items_filter},
    {"sort", sort_filter},
    {"dictsort", dictsort_filter},
    {"min", extreme_filter</*Largest=*/false>},
    {"max", extreme_filter</*Largest=*/true>},
    {"unique", unique_filter},
    {"sum", sum_filter},
    {"map", map_filter},
    {"select", select_filter</*Keeps=*/true, /*ByAttribute=*/false>},
    {"reject", select_filter</*Keeps=*/false, /*ByAttribute=*/false>},
    {"selectattr", select_filter</*Keeps=*/true, /*ByAttribute=*/true>},
    {"rejectattr", select_filter</*Keeps=*/false, /*ByAttribute=*/true>},
};

}  // namespace

const Builtin* find_list_filter(std::string_view name) { return find_row(list_filters, name); }

}  // namespace graft::jinja
