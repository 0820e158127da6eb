#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>

#include "models/data/jinja/arguments.h"
#include "models/data/jinja/value.h"

// All that a template can call, beside its own macros. Each call throws at a name that it does not know.

namespace graft::jinja {

/// subject | callee(arguments)
Value apply_filter(const Value& subject, const Arguments& arguments);

/// subject is callee(arguments)
bool passes_test(const Value& subject, const Arguments& arguments);

/// subject.callee(arguments)
Value call_method(const Value& subject, const Arguments& arguments);
bool has_method(const Value& subject, std::string_view name);

/// What the global functions need in one rendering.
struct Surroundings {
  std::optional<int64_t> now;
  std::deque<Entries> namespaces;
};

/// callee(arguments)
Value call_function(const Arguments& arguments, Surroundings& surroundings);
bool is_defined_function(std::string_view name, const Surroundings& surroundings);

/// A row in a table of filters or methods.
struct Builtin {
  std::string_view name;
  Value (*call)(const Value& subject, const Arguments& arguments);
};

/// Null if the table lacks the name.
template <class Row, size_t Size>
const Row* find_row(const Row (&table)[Size], std::string_view name) {
  for (const Row& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

/// The filters that take a list apart, for `apply_filter`.
const Builtin* find_list_filter(std::string_view name);

}  // namespace graft::jinja
