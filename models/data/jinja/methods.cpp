// The methods of strings, dicts, lists and loops. None changes its subject, as in transformers' sandbox.
#include <algorithm>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/formatting.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

constexpr int64_t no_limit = -1;

std::optional<std::string_view> optional_string(const Value& argument) {
  if (argument.given_or(None{}).is_none()) return std::nullopt;
  return argument.as_string().bytes();
}

template <Ends Which>
Value strip_method(const Value& subject, const Arguments& arguments) {
  const auto [characters] = arguments.bind("chars");
  return strip(subject.as_string(), Which, optional_string(characters));
}

template <Case Wanted>
Value case_method(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return change_case(subject.as_string(), Wanted);
}

template <Ends From>
Value split_method(const Value& subject, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind("sep", "maxsplit");
  const TracedText& whole = subject.as_string();
  const int64_t most = limit.given_or(no_limit).as_integer();
  if (const auto mark = optional_string(separator))
    return list_of_strings(From == Ends::left ? split(whole, *mark, most)
                                              : split_from_right(whole, *mark, most));
  if (From == Ends::right && most >= 0) fail("'rsplit' with a limit needs a separator");
  return list_of_strings(split_at_spaces(whole, most));
}

Value splitlines_method(const Value& subject, const Arguments& arguments) {
  const auto [keep_ends] = arguments.bind("keepends");
  return list_of_strings(split_lines(subject.as_string(), keep_ends.is_true()));
}

bool has_at_end(const Value& subject, Ends end, const Value& affix) {
  const std::string& whole = subject.as_string().bytes();
  const std::string& part = affix.as_string().bytes();
  spend_on_bytes(part.size());
  return end == Ends::left ? whole.starts_with(part) : whole.ends_with(part);
}

template <Ends Which>
Value has_affix_method(const Value& subject, const Arguments& arguments) {
  const auto [affix] = arguments.bind("affix");
  if (affix.sequence() == nullptr) return has_at_end(subject, Which, affix);
  const Values& choices = affix.sequence()->items;
  return std::any_of(choices.begin(), choices.end(),
                     [&](const Value& choice) { return has_at_end(subject, Which, choice); });
}

template <Ends Which>
Value remove_affix_method(const Value& subject, const Arguments& arguments) {
  const auto [affix] = arguments.bind("affix");
  if (!has_at_end(subject, Which, affix)) return subject;
  const TracedText& whole = subject.as_string();
  const size_t size = affix.as_string().size();
  return Which == Ends::left ? whole.part(size, whole.size()) : whole.part(0, whole.size() - size);
}

Value replace_method(const Value& subject, const Arguments& arguments) {
  const auto [old, with, most] = arguments.bind("old", "new", "count");
  const std::string& sought = old.as_string().bytes();
  const TracedText& replacement = with.as_string();
  return replace(subject.as_string(), sought, replacement, most.given_or(no_limit).as_integer());
}

template <Ends From>
Value find_method(const Value& subject, const Arguments& arguments) {
  const auto [sought] = arguments.bind("sub");
  const std::string_view whole = subject.as_string().bytes();
  const std::string_view part = sought.as_string().bytes();
  const size_t found = From == Ends::left ? find_part(whole, part) : find_last_part(whole, part);
  if (found == std::string_view::npos) return int64_t{-1};
  return static_cast<int64_t>(count_characters(whole.substr(0, found)));
}

Value count_method(const Value& subject, const Arguments& arguments) {
  const auto [sought] = arguments.bind("sub");
  const size_t pieces = split(subject.as_string(), sought.as_string().bytes(), no_limit).size();
  return static_cast<int64_t>(pieces - 1);
}

Value join_method(const Value& subject, const Arguments& arguments) {
  const auto [parts] = arguments.bind("iterable");
  const auto sequence = parts.iterated();
  spend(sequence->items.size());
  TracedText result;
  for (const Value& part : sequence->items) {
    if (&part != sequence->items.data()) result.append(subject.as_string());
    result.append(part.as_string());
  }
  return result;
}

Value format_method(const Value& subject, const Arguments& arguments) {
  return format_braces(subject.as_string(), arguments);
}

Value get_method(const Value& subject, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind("key", "default");
  const Value* found = find_key(subject.as_entries(), key);
  return found != nullptr ? *found : fallback.given_or(None{});
}

Value items_method(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return pairs_of(subject.as_entries());
}

Value keys_method(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return subject.iterated()->items;
}

Value values_method(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  Values values;
  for (const auto& entry : subject.as_entries()) values.push_back(entry.second);
  return values;
}

Value count_items_method(const Value& subject, const Arguments& arguments) {
  const Value sought = arguments.bind("value")[0];
  const Values& items = subject.sequence()->items;
  const auto is_sought = [&](const Value& item) { return are_equal(item, sought); };
  return static_cast<int64_t>(std::count_if(items.begin(), items.end(), is_sought));
}

Value index_method(const Value& subject, const Arguments& arguments) {
  const auto [sought] = arguments.bind("value");
  const Values& items = subject.sequence()->items;
  for (int64_t index = 0; index < std::ssize(items); ++index) {
    if (are_equal(items[index], sought)) return index;
  }
  fail("'index' does not find its value in the list");
}

Value cycle_method(const Value& subject, const Arguments& arguments) {
  if (arguments.positional.empty()) fail("'cycle' needs values");
  return arguments.positional[subject.get<Loop>()->index % arguments.positional.size()];
}

constexpr Builtin string_methods[] = {
    {"startswith", has_affix_method<Ends::left>},
    {"endswith", has_affix_method<Ends::right>},
    {"strip", strip_method<Ends::both>},
    {"lstrip", strip_method<Ends::left>},
    {"rstrip", strip_method<Ends::right>},
    {"split", split_method<Ends::left>},
    {"rsplit", split_method<Ends::right>},
    {"splitlines", splitlines_method},
    {"removeprefix", remove_affix_method<Ends::left>},
    {"removesuffix", remove_affix_method<Ends::right>},
    {"replace", replace_method},
    {"find", find_method<Ends::left>},
    {"rfind", find_method<Ends::right>},
    {"count", count_method},
    {"join", join_method},
    {"format", format_method},
    {"lower", case_method<Case::lower>},
    {"upper", case_method<Case::upper>},
    {"capitalize", case_method<Case::capitalized>},
    {"title", case_method<Case::title>},
};

constexpr Builtin dict_methods[] = {
    {"get", get_method},
    {"items", items_method},
    {"keys", keys_method},
    {"values", values_method},
};

constexpr Builtin list_methods[] = {{"count", count_items_method}, {"index", index_method}};

constexpr Builtin loop_methods[] = {{"cycle", cycle_method}};

const Builtin* method_of(const Value& subject, std::string_view name) {
  if (subject.string() != nullptr) return find_row(string_methods, name);
  if (subject.mapping() != nullptr) return find_row(dict_methods, name);
  if (subject.sequence() != nullptr) return find_row(list_methods, name);
  return subject.get<Loop>() != nullptr ? find_row(loop_methods, name) : nullptr;
}

}  // namespace

bool has_method(const Value& subject, std::string_view name) { return method_of(subject, name) != nullptr; }

Value call_method(const Value& subject, const Arguments& arguments) {
  const Builtin* method = method_of(subject, arguments.callee);
  if (method == nullptr)
    fail("the method '", arguments.callee, "' is not supported for ", subject.description());
  return method->call(subject, arguments);
}

}  // namespace graft::jinja
