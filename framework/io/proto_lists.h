#pragma once

#include <map>
#include <string>
#include <vector>

// Standard containers to and from the repeated fields of protobuf messages.

namespace graft {

template <class Item, class List>
void store_list(const std::vector<Item>& items, List* list) {
  list->Assign(items.begin(), items.end());
}

template <class List>
std::vector<typename List::value_type> restore_list(const List& list) {
  return {list.begin(), list.end()};
}

/// A map is a list of messages with a `name` and a `value`, sorted by name.
template <class Value, class List>
void store_map(const std::map<std::string, Value>& entries, List* list) {
  for (const auto& [name, value] : entries) {
    auto* entry = list->Add();
    entry->set_name(name);
    entry->set_value(value);
  }
}

template <class Value, class List>
std::map<std::string, Value> restore_map(const List& list) {
  std::map<std::string, Value> entries;
  for (const auto& entry : list) entries.emplace(entry.name(), entry.value());
  return entries;
}

}  // namespace graft
