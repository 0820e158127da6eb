#include "models/data/jinja/lookup.h"

#include <algorithm>
#include <optional>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

void require_defined(const Value& whole) {
  if (whole.is_undefined()) fail("cannot look into ", whole.description());
}

std::optional<Value> loop_attribute(const Loop& loop, std::string_view name) {
  const Values& items = loop.sequence->items;
  const auto index = static_cast<int64_t>(loop.index);
  const int64_t length = std::ssize(items);
  if (name == "first") return index == 0;
  if (name == "last") return index == length - 1;
  if (name == "index0") return index;
  if (name == "index") return index + 1;
  if (name == "revindex0") return length - index - 1;
  if (name == "revindex") return length - index;
  if (name == "length") return length;
  if (name == "depth0") return int64_t{0};
  if (name == "depth") return int64_t{1};
  if (name == "previtem" && index > 0) return items[index - 1];
  if (name == "nextitem" && index < length - 1) return items[index + 1];
  return std::nullopt;
}

std::optional<Value> named_part(const Value& whole, std::string_view name) {
  if (const Loop* loop = whole.get<Loop>()) return loop_attribute(*loop, name);
  const Value* found = nullptr;
  if (whole.mapping() != nullptr) found = find_entry(whole.as_entries(), name);
  if (const Namespace* space = whole.get<Namespace>()) found = find_entry(*space->entries, name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

// A negative index counts from the end.
std::optional<size_t> place_among(int64_t index, size_t size) {
  if (index < 0) index += static_cast<int64_t>(size);
  return index >= 0 && static_cast<size_t>(index) < size ? std::optional<size_t>(index) : std::nullopt;
}

TracedText characters_between(const TracedText& whole, size_t first, size_t last) {
  return whole.part(offset_of_character(whole.bytes(), first), offset_of_character(whole.bytes(), last));
}

struct SliceBounds {
  int64_t start = 0;
  int64_t stop = 0;
  int64_t step = 1;
};

SliceBounds slice_bounds(const Value& start, const Value& stop, const Value& step, size_t count) {
  const auto size = static_cast<int64_t>(count);
  const int64_t stride = step.is_none() ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (stride == 0) fail("a slice's step is 0");
  const bool ascends = stride > 0;
  const int64_t lowest = ascends ? 0 : -1;
  const int64_t highest = ascends ? size : size - 1;
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (bound.is_none()) return fallback;
    const int64_t index = bound.as_integer();
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  return {.start = place(start, ascends ? lowest : highest),
          .stop = place(stop, ascends ? highest : lowest),
          .step = stride};
}

Values items_within(const Values& items, const SliceBounds& bounds) {
  Values chosen;
  const bool ascends = bounds.step > 0;
  for (int64_t index = bounds.start; ascends ? index < bounds.stop : index > bounds.stop;
       index += bounds.step)
    chosen.push_back(items[index]);
  return chosen;
}

}  // namespace

Value attribute_of(const Value& whole, std::string_view name) {
  require_defined(whole);
  // As in Python, a method hides a key of its name: schema.items is not schema["items"].
  if (has_method(whole, name)) return Function{.name = "method"};
  return named_part(whole, name).value_or(Undefined{.name = name});
}

Value item_of(const Value& whole, const Value& key, std::string_view name) {
  require_defined(whole);
  if (const TracedText* word = key.string()) {
    if (std::optional<Value> found = named_part(whole, word->bytes())) return std::move(*found);
    if (has_method(whole, word->bytes())) return Function{.name = "method"};
  } else if (whole.mapping() != nullptr) {
    if (const Value* found = find_key(whole.as_entries(), key)) return *found;
  } else if (key.is_integer() && whole.sequence() != nullptr) {
    const Values& items = whole.sequence()->items;
    if (const auto place = place_among(key.as_integer(), items.size())) return items[*place];
  } else if (key.is_integer() && whole.string() != nullptr) {
    const size_t count = count_characters(whole.string()->bytes());
    if (const auto place = place_among(key.as_integer(), count))
      return characters_between(*whole.string(), *place, *place + 1);
  }
  return Undefined{.name = name};
}

Value slice_of(const Value& whole, const Value& start, const Value& stop, const Value& step) {
  if (const Sequence* sequence = whole.sequence()) {
    const SliceBounds bounds = slice_bounds(start, stop, step, sequence->items.size());
    return {items_within(sequence->items, bounds), sequence->kind};
  }
  if (whole.string() == nullptr) fail("cannot slice ", whole.description());
  const SliceBounds bounds = slice_bounds(start, stop, step, count_characters(whole.string()->bytes()));
  if (bounds.step == 1)
    return characters_between(*whole.string(), bounds.start, std::max(bounds.start, bounds.stop));
  TracedText result;
  for (const Value& character : items_within(whole.iterated()->items, bounds))
    result.append(*character.string());
  return result;
}

}  // namespace graft::jinja
