#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "models/data/jinja/traced_text.h"

// What a template computes with: Python's values, as far as JSON and Jinja make them.

namespace graft::jinja {

class Value;
struct Sequence;
struct Mapping;
struct Statement;

using Values = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;

/// A variable or key that does not exist. It prints as nothing, is false and has no items.
struct Undefined {
  std::string_view name;  ///< For errors. Empty only for an argument that was not given.
};

struct None {};

/// An integer from JSON that does not fit 64 bits. It can only be printed.
struct HugeInteger {
  std::shared_ptr<const std::string> digits;
};

/// The one thing that a template can change. The interpreter owns the entries, as they may form a cycle.
struct Namespace {
  Entries* entries = nullptr;
};

/// The variable `loop`.
struct Loop {
  std::shared_ptr<const Sequence> sequence;
  size_t index = 0;
};

struct Macro {
  const Statement* definition = nullptr;
  size_t scope = 0;  ///< The serial number of the scope whose variables it sees.
};

/// A global function such as `range`, or a method that was looked up and not called.
struct Function {
  std::string_view name;
};

enum class SequenceKind {
  list,
  tuple,
  generator  ///< What `select` and `map` give. It is true even if it is empty.
};

/// Copies are cheap: they share their strings, lists and dicts.
class Value {
 public:
  Value() = default;
  Value(Undefined undefined) : held_(undefined) {}
  Value(None none) : held_(none) {}
  Value(bool truth) : held_(truth) {}
  Value(int64_t integer) : held_(integer) {}
  Value(double number) : held_(number) {}
  Value(HugeInteger integer) : held_(std::move(integer)) {}
  Value(Namespace space) : held_(space) {}
  Value(Loop loop) : held_(std::move(loop)) {}
  Value(Macro macro) : held_(macro) {}
  Value(Function function) : held_(function) {}
  Value(TracedText string);
  Value(Values items, SequenceKind kind = SequenceKind::list);
  /// The keys must differ.
  Value(Entries entries, int32_t message = no_message);
  Value(const char*) = delete;  // It would become a bool.

  /// Each gives null if the value is of another type.
  template <class Type>
  const Type* get() const {
    return std::get_if<Type>(&held_);
  }
  const TracedText* string() const { return shared<TracedText>(); }
  const Sequence* sequence() const { return shared<const Sequence>(); }
  const Mapping* mapping() const { return shared<const Mapping>(); }

  bool is_undefined() const { return get<Undefined>() != nullptr; }
  bool is_none() const { return get<None>() != nullptr; }
  /// As in Python, booleans count.
  bool is_integer() const { return get<int64_t>() != nullptr || get<bool>() != nullptr; }
  bool is_number() const { return is_integer() || get<double>() != nullptr; }

  /// Each throws if the value is of another type.
  const TracedText& as_string() const;
  const Entries& as_entries() const;
  int64_t as_integer() const;
  double as_number() const;

  bool is_true() const;

  /// What a loop over it visits: a list's items, a dict's keys or a string's characters.
  std::shared_ptr<const Sequence> iterated() const;

  /// For an argument: whether the call gave it.
  bool is_given() const { return !is_undefined() || !get<Undefined>()->name.empty(); }
  Value given_or(const Value& fallback) const { return is_given() ? *this : fallback; }

  /// The string, to add to: in place if no other value shares it, which keeps `a + b + c` linear.
  TracedText& own_string();

  /// "a list", or "'tools', which is undefined".
  std::string description() const;

 private:
  template <class Type>
  Type* shared() const {
    const auto* pointer = get<std::shared_ptr<Type>>();
    return pointer != nullptr ? pointer->get() : nullptr;
  }

  std::variant<Undefined, None, bool, int64_t, double, HugeInteger, Namespace, Loop, Macro, Function,
               std::shared_ptr<TracedText>, std::shared_ptr<const Sequence>, std::shared_ptr<const Mapping>>
      held_;
};

struct Sequence {
  Values items;
  SequenceKind kind = SequenceKind::list;
  int depth = 1;
};

/// A dict, in the order of insertion.
struct Mapping {
  Entries entries;
  int32_t message = no_message;  ///< Its number, if it is one of the chat's messages.
  int depth = 1;
};

/// A string that counts as the template's own.
inline Value string_value(std::string_view bytes) { return TracedText(bytes); }

Value list_of_strings(std::vector<TracedText> strings);

/// Whether both are lists, or both tuples.
bool are_like_sequences(const Value& left, const Value& right);

/// Python's `==`.
bool are_equal(const Value& left, const Value& right);

/// Each gives the value under the key, or null. The second is for a key that is a string.
const Value* find_key(const Entries& entries, const Value& key);
const Value* find_entry(const Entries& entries, std::string_view key);

void set_entry(Entries& entries, Value key, Value value);

/// (key, value) for each entry.
Values pairs_of(const Entries& entries);

}  // namespace graft::jinja
