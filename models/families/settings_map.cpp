#include <array>
#include <charconv>

#include "framework/base/error.h"
#include "framework/base/parse_number.h"
#include "framework/base/text.h"
#include "models/families/settings.h"

namespace graft {
namespace {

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
  visit("untied_head", settings.untied_head);
}

std::string to_text(const std::string& word) { return word; }
std::string to_text(bool is_on) { return is_on ? "true" : "false"; }
std::string to_text(const std::vector<int64_t>& sizes) { return join(sizes, ","); }
// Exact, so that settings compare equal after a round trip.
template <class Number>
std::string to_text(Number number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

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

bool parse(std::string_view source, std::vector<int64_t>& sizes) {
  for (size_t comma = 0; comma != std::string_view::npos; source.remove_prefix(comma + 1)) {
    comma = source.find(',');
    if (!parse(source.substr(0, comma), sizes.emplace_back())) return false;
  }
  return true;
}

}  // namespace

std::map<std::string, std::string> ModelSettings::to_map() const {
  std::map<std::string, std::string> map;
  for_each_member(*this, [&]<class Value>(const char* key, const Value& value) {
    if (value != Value{}) map[key] = to_text(value);
  });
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
  return settings;
}

}  // namespace graft
