// The global functions: Jinja's, and the two that transformers adds.
#include <array>
#include <clocale>
#include <ctime>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

Value range_function(const Arguments& arguments, Surroundings& /*surroundings*/) {
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const bool has_start = arguments.positional.size() > 1;
  int64_t number = has_start ? first.as_integer() : 0;
  const int64_t stop = has_start ? second.as_integer() : first.as_integer();
  const int64_t step = third.given_or(int64_t{1}).as_integer();
  if (step == 0) fail("the step of 'range' is 0");
  Values numbers;
  while (step > 0 ? number < stop : number > stop) {
    spend_on_bytes(sizeof(Value));
    numbers.emplace_back(number);
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return numbers;
}

// From a dict or a list of pairs, and then from the named arguments.
Entries entries_given(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("'", arguments.callee, "' takes at most one unnamed argument");
  Entries entries;
  for (const Value& first : arguments.positional) {
    const auto pairs = (first.mapping() != nullptr ? Value(pairs_of(first.as_entries())) : first).iterated();
    for (const Value& item : pairs->items) {
      const auto pair = item.iterated();
      if (pair->items.size() != 2) fail("'", arguments.callee, "' needs pairs of a key and a value");
      set_entry(entries, pair->items[0], pair->items[1]);
    }
  }
  for (const auto& [name, value] : arguments.named) set_entry(entries, string_value(name), value);
  return entries;
}

Value dict_function(const Arguments& arguments, Surroundings& /*surroundings*/) {
  return entries_given(arguments);
}

Value namespace_function(const Arguments& arguments, Surroundings& surroundings) {
  return Namespace{.entries = &surroundings.namespaces.emplace_back(entries_given(arguments))};
}

Value raise_exception_function(const Arguments& arguments, Surroundings& /*surroundings*/) {
  const auto [message] = arguments.bind("message");
  const std::string cause = printed(message).bytes();
  constexpr size_t most_characters = 500;  // It may quote a whole message.
  fail("the template refuses this chat: ", cause.substr(0, offset_of_character(cause, most_characters)));
}

Value strftime_now_function(const Arguments& arguments, Surroundings& surroundings) {
  const auto [pattern] = arguments.bind("format");
  constexpr int64_t start_of_2025 = 1'735'689'600;
  const std::time_t seconds = surroundings.now.value_or(start_of_2025);
  std::tm date{};
  if (gmtime_r(&seconds, &date) == nullptr) fail("the time ", seconds, " has no date");

  static const locale_t english = newlocale(LC_TIME_MASK, "C", nullptr);  // Whatever the program's locale is.
  const TracedText& format = pattern.as_string();
  if (format.size() == 0) return pattern;
  std::array<char, 256> written{};
  spend_on_bytes(format.size() + written.size());
  const size_t size = strftime_l(written.data(), written.size(), format.bytes().c_str(), &date, english);
  if (size == 0) fail("'strftime_now' gives nothing, or more than ", written.size() - 1, " bytes");
  // Most of a format is copied, so one that came from a message must not become the template's own text.
  const Origin origin = format.runs().size() == 1 ? format.origin_at(0) : Origin{.source = no_message};
  return TracedText(std::string_view(written.data(), size), origin);
}

struct GlobalFunction {
  std::string_view name;
  Value (*call)(const Arguments& arguments, Surroundings& surroundings);
};

constexpr GlobalFunction global_functions[] = {
    {"range", range_function},
    {"dict", dict_function},
    {"namespace", namespace_function},
    {"raise_exception", raise_exception_function},
    {"strftime_now", strftime_now_function},
};

}  // namespace

bool is_defined_function(std::string_view name, const Surroundings& surroundings) {
  // A template that asks whether there is a clock, as Llama 3.2's does, has a date of its own to fall back
  // on.
  if (name == "strftime_now") return surroundings.now.has_value();
  return find_row(global_functions, name) != nullptr;
}

Value call_function(const Arguments& arguments, Surroundings& surroundings) {
  const GlobalFunction* function = find_row(global_functions, arguments.callee);
  if (function == nullptr) fail("there is no function or macro '", arguments.callee, "'");
  return function->call(arguments, surroundings);
}

}  // namespace graft::jinja
