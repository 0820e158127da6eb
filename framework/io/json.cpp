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

}  // namespace

std::string json_text(const JsonObject& object) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : object) std::visit([&](const auto& held) { json[key] = held; }, value);
  return compact_text(json);
}

std::string json_list(const std::vector<std::string>& words) { return compact_text(OrderedJson(words)); }

Settings read_json_object(std::string_view contents, std::string_view file) {
  OrderedJson json;
  try {
    json = OrderedJson::parse(contents, is_shallow);
  } catch (const OrderedJson::exception& fault) {
    const std::string_view cause = fault.what();
    throw file_error(file, "is not JSON: ", cause.substr(cause.find(' ') + 1));
  }
  if (!json.is_object()) throw file_error(file, "must hold a JSON object, not ", json.type_name());
  Settings members;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_null()) members[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return members;
}

}  // namespace graft
