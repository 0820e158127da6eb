#include "models/data/jinja/value.h"

#include <algorithm>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

// The levels of lists and dicts, if the value is put into one more.
int depth_around(const Value& value) {
  int depth = 0;
  if (const Sequence* sequence = value.sequence()) depth = sequence->depth;
  if (const Mapping* mapping = value.mapping()) depth = mapping->depth;
  if (const Loop* loop = value.get<Loop>()) depth = loop->sequence->depth;
  if (depth >= deepest_nesting) fail("lists and dicts nest more than ", deepest_nesting, " levels deep");
  return depth + 1;
}

bool have_equal_bytes(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  spend_on_bytes(left.size());
  return left == right;
}

bool have_equal_entries(const Entries& left, const Entries& right) {
  const auto is_in_right = [&](const auto& entry) {
    const Value* found = find_key(right, entry.first);
    return found != nullptr && are_equal(*found, entry.second);
  };
  return left.size() == right.size() && std::all_of(left.begin(), left.end(), is_in_right);
}

}  // namespace

Value::Value(TracedText string) {
  spend_on_bytes(sizeof(TracedText));
  held_ = std::make_shared<TracedText>(std::move(string));
}

Value::Value(Values items, SequenceKind kind) {
  spend_on_bytes(sizeof(Sequence) + items.size() * sizeof(Value));
  Sequence sequence = {.items = std::move(items), .kind = kind};
  for (const Value& item : sequence.items) sequence.depth = std::max(sequence.depth, depth_around(item));
  held_ = std::make_shared<const Sequence>(std::move(sequence));
}

Value::Value(Entries entries, int32_t message) {
  spend_on_bytes(sizeof(Mapping) + entries.size() * sizeof(Entries::value_type));
  Mapping mapping = {.entries = std::move(entries), .message = message};
  for (const auto& [key, value] : mapping.entries)
    mapping.depth = std::max({mapping.depth, depth_around(key), depth_around(value)});
  held_ = std::make_shared<const Mapping>(std::move(mapping));
}

const TracedText& Value::as_string() const {
  if (string() == nullptr) fail("expected a string, not ", description());
  return *string();
}

const Entries& Value::as_entries() const {
  if (mapping() == nullptr) fail("expected a dict, not ", description());
  return mapping()->entries;
}

int64_t Value::as_integer() const {
  if (const bool* truth = get<bool>()) return *truth ? 1 : 0;
  if (const int64_t* integer = get<int64_t>()) return *integer;
  fail("expected an integer, not ", description());
}

double Value::as_number() const {
  if (const double* number = get<double>()) return *number;
  if (!is_integer()) fail("expected a number, not ", description());
  return static_cast<double>(as_integer());
}

bool Value::is_true() const {
  if (const bool* truth = get<bool>()) return *truth;
  if (is_number()) return as_number() != 0;
  if (string() != nullptr) return string()->size() > 0;
  if (sequence() != nullptr) return !sequence()->items.empty() || sequence()->kind == SequenceKind::generator;
  if (mapping() != nullptr) return !mapping()->entries.empty();
  return !is_undefined() && !is_none();
}

std::shared_ptr<const Sequence> Value::iterated() const {
  if (const auto* own = get<std::shared_ptr<const Sequence>>()) return *own;
  Values items;
  if (mapping() != nullptr) {
    for (const auto& entry : mapping()->entries) items.push_back(entry.first);
  } else if (const TracedText* whole = string()) {
    for (size_t begin = 0; begin < whole->size();) {
      const size_t end = begin + character_at(whole->bytes(), begin).size;
      items.emplace_back(whole->part(begin, end));
      begin = end;
    }
  } else if (!is_undefined()) {
    fail("cannot loop over ", description());
  }
  return Value(std::move(items)).iterated();
}

TracedText& Value::own_string() {
  auto& pointer = std::get<std::shared_ptr<TracedText>>(held_);
  if (pointer.use_count() > 1) *this = pointer->part(0, pointer->size());
  return *shared<TracedText>();
}

std::string Value::description() const {
  if (const Undefined* undefined = get<Undefined>())
    return undefined->name.empty() ? "a missing argument"
                                   : text("'", undefined->name, "', which is undefined");
  if (is_none()) return "none";
  if (get<bool>() != nullptr) return "a boolean";
  if (is_number()) return is_integer() ? "an integer" : "a float";
  if (get<HugeInteger>() != nullptr) return "an integer of more than 64 bits";
  if (string() != nullptr) return "a string";
  if (sequence() != nullptr && sequence()->kind == SequenceKind::list) return "a list";
  if (sequence() != nullptr) return sequence()->kind == SequenceKind::tuple ? "a tuple" : "a generator";
  if (mapping() != nullptr) return "a dict";
  if (get<Namespace>() != nullptr) return "a namespace";
  return get<Loop>() != nullptr ? "a loop" : "a function";
}

Value list_of_strings(std::vector<TracedText> strings) {
  Values items;
  items.reserve(strings.size());
  for (TracedText& string : strings) items.emplace_back(std::move(string));
  return items;
}

bool are_like_sequences(const Value& left, const Value& right) {
  return left.sequence() != nullptr && right.sequence() != nullptr &&
         left.sequence()->kind == right.sequence()->kind;
}

bool are_equal(const Value& left, const Value& right) {
  spend(1);
  if (left.string() != nullptr && right.string() != nullptr)
    return have_equal_bytes(left.string()->bytes(), right.string()->bytes());
  if (left.is_integer() && right.is_integer()) return left.as_integer() == right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_number() == right.as_number();
  if (are_like_sequences(left, right)) {
    const Values& first = left.sequence()->items;
    const Values& second = right.sequence()->items;
    return std::equal(first.begin(), first.end(), second.begin(), second.end(), are_equal);
  }
  if (left.mapping() != nullptr && right.mapping() != nullptr)
    return have_equal_entries(left.as_entries(), right.as_entries());
  if (left.get<HugeInteger>() != nullptr && right.get<HugeInteger>() != nullptr)
    return have_equal_bytes(*left.get<HugeInteger>()->digits, *right.get<HugeInteger>()->digits);
  if (left.get<Namespace>() != nullptr && right.get<Namespace>() != nullptr)
    return left.get<Namespace>()->entries == right.get<Namespace>()->entries;
  return (left.is_none() && right.is_none()) || (left.is_undefined() && right.is_undefined());
}

const Value* find_key(const Entries& entries, const Value& key) {
  if (key.string() != nullptr) return find_entry(entries, key.string()->bytes());
  const bool is_list = key.sequence() != nullptr && key.sequence()->kind == SequenceKind::list;
  if (is_list || key.mapping() != nullptr) fail(key.description(), " cannot be a key");
  for (const auto& entry : entries) {
    if (are_equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

const Value* find_entry(const Entries& entries, std::string_view key) {
  spend(entries.size());
  for (const auto& entry : entries) {
    const TracedText* name = entry.first.string();
    if (name != nullptr && have_equal_bytes(name->bytes(), key)) return &entry.second;
  }
  return nullptr;
}

void set_entry(Entries& entries, Value key, Value value) {
  if (const Value* found = find_key(entries, key)) {
    *const_cast<Value*>(found) = std::move(value);  // It lies in `entries`, which is not const.
  } else {
    spend_on_bytes(sizeof(Entries::value_type));
    entries.emplace_back(std::move(key), std::move(value));
  }
}

Values pairs_of(const Entries& entries) {
  Values pairs;
  for (const auto& [key, value] : entries) pairs.emplace_back(Values{key, value}, SequenceKind::tuple);
  return pairs;
}

}  // namespace graft::jinja
