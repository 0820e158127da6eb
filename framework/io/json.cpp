#include "framework/io/json.h"

#include <nlohmann/json.hpp>

#include "framework/io/file_error.h"

namespace graft {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Printing a value recurses, so what is nested deeper than any configuration is dropped.
bool is_shallow(int depth, OrderedJson::parse_event_t /*event*/, OrderedJson& /*value*/) {
  constexpr int deepest = 16;
  return depth < deepest;
}

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string compact_text(const OrderedJson& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace);
}

OrderedJson parse_object(std::string_view contents, std::string_view file) {
  OrderedJson json;
  try {
    json = OrderedJson::parse(contents, is_shallow);
  } catch (const OrderedJson::exception& fault) {
    const std::string_view cause = fault.what();
    throw file_error(file, "is not JSON: ", cause.substr(cause.find(' ') + 1));
  }
  if (!json.is_object()) throw file_error(file, "must hold a JSON object, not ", json.type_name());
  return json;
}

}  // namespace

std::string json_text(const JsonObject& object) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : object) std::visit([&](const auto& held) { json[key] = held; }, value);
  return compact_text(json);
}

std::string json_list(const std::vector<std::string>& words) { return compact_text(OrderedJson(words)); }

Settings read_json_object(std::string_view contents, std::string_view file) {
  const OrderedJson json = parse_object(contents, file);
  Settings members;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_null()) members[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return members;
}

JsonMembers read_json_members(std::string_view contents, std::string_view file) {
  const OrderedJson json = parse_object(contents, file);
  JsonMembers members;
  for (const auto& [key, value] : json.items()) members[key] = compact_text(value);
  return members;
}

std::optional<std::vector<std::string>> json_items(std::string_view value) {
  if (!value.starts_with('[')) return std::nullopt;
  std::vector<std::string> items;
  for (const OrderedJson& item : OrderedJson::parse(value)) items.push_back(compact_text(item));
  return items;
}

std::optional<std::string> json_word(std::string_view value) {
  if (!value.starts_with('"')) return std::nullopt;
  return OrderedJson::parse(value).get<std::string>();
}

JsonMembers json_members(const JsonObject& object) { return read_json_members(json_text(object), ""); }

std::string json_file_text(const JsonMembers& members) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : members) json[key] = OrderedJson::parse(value);
  return json.dump(/*indent=*/2) + '\n';
}

}  // namespace graft
