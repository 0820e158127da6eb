// ModelSettings to and from the strings that a checkpoint stores.

#include <optional>
#include <string_view>

#include "framework/base/error.h"
#include "framework/base/parse_number.h"
#include "framework/base/text.h"
#include "models/families/settings.h"

namespace graft {
namespace {

constexpr std::string_view own_prefix = "own.";

template <class Settings, class Visit>
void for_each_member(Settings& settings, const Visit& visit) {
  visit("model", settings.kind);
  visit("input", settings.input);
  visit("outputs", settings.outputs);
  visit("hidden", settings.hidden);
  visit("layers", settings.layers);
  visit("heads", settings.heads);
  visit("width", settings.width);
  visit("context", settings.context);
  visit("dropout", settings.dropout);
  visit("lora_rank", settings.lora_rank);
  visit("lora_alpha", settings.lora_alpha);
  visit("lora_on", settings.lora_on);
  visit("untied_head", settings.untied_head);
}

std::string to_text(const SettingValue& value) { return value.written(); }

template <class Item>
std::string to_text(const std::vector<Item>& items) {
  return join(items, ",");
}

// Each `parse` tells whether the whole source was a value of its type.

bool parse(std::string_view source, std::string& word) {
  word = source;
  return true;
}

bool parse(std::string_view source, bool& is_on) {
  is_on = source == "true";
  return is_on || source == "false";
}

template <class Number>
bool parse(std::string_view source, Number& number) {
  const std::optional<Number> parsed = parse_number<Number>(source);
  number = parsed.value_or(0);
  return parsed.has_value();
}

template <class Item>
bool parse(std::string_view source, std::vector<Item>& items) {
  while (true) {
    const size_t comma = source.find(',');
    if (!parse(source.substr(0, comma), items.emplace_back())) return false;
    if (comma == std::string_view::npos) return true;
    source.remove_prefix(comma + 1);
  }
}

}  // namespace

std::map<std::string, std::string> ModelSettings::to_map() const {
  std::map<std::string, std::string> map;
  for_each_member(*this, [&]<class Value>(const char* key, const Value& value) {
    if (value != Value{}) map[key] = to_text(value);
  });
  for (const auto& [name, value] : own) map[text(own_prefix, name)] = value.written();
  return map;
}

ModelSettings ModelSettings::from_map(const std::map<std::string, std::string>& map) {
  ModelSettings settings;
  for_each_member(settings, [&](const char* key, auto& value) {
    const auto found = map.find(key);
    if (found != map.end() && !parse(found->second, value)) {
      throw Error(text("the model setting '", key, "' cannot be '", found->second, '\''));
    }
  });
  for (const auto& [key, value] : map) {
    if (key.starts_with(own_prefix)) settings.own[key.substr(own_prefix.size())] = value;
  }
  return settings;
}

}  // namespace graft
