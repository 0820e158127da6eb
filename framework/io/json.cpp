#include "framework/io/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "framework/io/file_error.h"

namespace graft {
namespace {

using Json = nlohmann::json;
// Keeps the order of members, at the price of a search for each.
using OrderedJson = nlohmann::ordered_json;

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string compact_text(const OrderedJson& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace);
}

constexpr int deepest_json = 64;  // Printing a value recurses.

template <class AnyJson>
bool is_deeper_than(int levels, const AnyJson& json) {
  if (!json.is_structured()) return false;
  const auto is_too_deep = [&](const AnyJson& item) { return is_deeper_than(levels - 1, item); };
  return levels == 0 || std::any_of(json.begin(), json.end(), is_too_deep);
}

Json parse_file(std::string_view contents, std::string_view file) {
  Json json;
  try {
    json = Json::parse(contents);
  } catch (const Json::exception& fault) {
    throw file_error(file, "is not JSON: ", json_fault(fault));
  }
  if (is_deeper_than(deepest_json, json))
    throw file_error(file, "is nested more than ", deepest_json, " levels deep");
  return json;
}

Json parse_object(std::string_view contents, std::string_view file) {
  Json json = parse_file(contents, file);
  if (!json.is_object()) throw file_error(file, "must hold a JSON object, not ", json.type_name());
  return json;
}

OrderedJson parse_line(std::string_view line) {
  try {
    return OrderedJson::parse(line);
  } catch (const OrderedJson::exception& fault) {
    throw Error(text("is not one whole JSON object: ", json_fault(fault)));
  }
}

std::string member_text(const std::string& key, const std::string& value) {
  return text(compact_text(key), ':', value);
}

}  // namespace

std::string json_text(const JsonObject& object, const JsonTables& tables) {
  std::vector<std::string> members;
  for (const auto& [key, value] : object) {
    const std::string written = std::visit([](const auto& held) { return compact_text(held); }, value);
    members.push_back(member_text(key, written));
  }
  for (const auto& [key, rows] : tables) {
    const std::string items = join(rows, ",", [](const JsonObject& row) { return json_text(row); });
    members.push_back(member_text(key, text('[', items, ']')));
  }
  return text('{', join(members, ","), '}');
}

// "[json.exception.parse_error.101] parse error at line 1, column 7: CAUSE; last read: 'ALL OF A STRING'"
std::string json_fault(const std::exception& fault) {
  std::string_view cause = fault.what();
  cause.remove_prefix(cause.find(' ') + 1);
  // A line of a .jsonl file is parsed alone, and "line 1" would contradict its own number.
  constexpr std::string_view first_line = "parse error at line 1, ";
  if (cause.starts_with(first_line)) cause.remove_prefix(first_line.size());
  constexpr size_t longest_cause = 200;  // A number that overflows is quoted too, however long it is.
  return std::string(cause.substr(0, std::min(cause.find("; last read"), longest_cause)));
}

std::string json_list(const std::vector<std::string>& words) { return compact_text(OrderedJson(words)); }

std::string json_sizes(const std::vector<int64_t>& sizes) { return text('[', join(sizes, ","), ']'); }

Settings read_json_object(std::string_view contents, std::string_view file) {
  const Json json = parse_object(contents, file);
  Settings members;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_null()) members[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return members;
}

JsonMembers read_json_members(std::string_view contents, std::string_view file) {
  const Json json = parse_object(contents, file);
  JsonMembers members;
  for (const auto& [key, value] : json.items()) members[key] = value.dump();
  return members;
}

std::vector<std::string> read_json_items(std::string_view contents, std::string_view file) {
  const Json json = parse_file(contents, file);
  if (!json.is_array()) throw file_error(file, "must hold a JSON list, not ", json.type_name());
  return json_items(json.dump()).value();
}

std::optional<std::vector<std::string>> json_items(std::string_view value) {
  if (!value.starts_with('[')) return std::nullopt;
  std::vector<std::string> items;
  for (const Json& item : Json::parse(value)) items.push_back(item.dump());
  return items;
}

std::optional<std::string> json_word(std::string_view value) {
  if (!value.starts_with('"')) return std::nullopt;
  return Json::parse(value).get<std::string>();
}

JsonMembers json_members(const JsonObject& object) {
  JsonMembers members;
  for (const auto& [key, value] : object) {
    members[key] = std::visit([](const auto& held) { return compact_text(held); }, value);
  }
  return members;
}

std::string json_file_text(const JsonMembers& members) {
  Json json = Json::object();
  for (const auto& [key, value] : members) json[key] = Json::parse(value);
  return json.dump(/*indent=*/2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

JsonLine read_json_line(std::string_view line) {
  OrderedJson json = parse_line(line);
  if (!json.is_object()) throw Error(text("must be a JSON object, not ", json.type_name()));
  if (is_deeper_than(deepest_json, json)) throw Error(text("is nested more than ", deepest_json, " deep"));

  using enum JsonLineMember::Kind;
  JsonLine members;
  for (auto& [key, value] : json.get_ref<OrderedJson::object_t&>()) {
    if (value.is_string()) {
      members[key] = {.text = std::move(value.get_ref<std::string&>())};
    } else if (value.is_structured()) {
      members[key] = {.kind = value.is_array() ? list : object, .text = value.dump()};
    } else if (!value.is_null()) {
      members[key] = {.kind = number_or_boolean, .text = value.dump()};
    }
  }
  return members;
}

}  // namespace graft
