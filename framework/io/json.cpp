#include "framework/io/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "framework/io/file_error.h"

namespace graft {
namespace {

using Json = nlohmann::json;
using MemberKind = JsonLineMember::Kind;

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string compact_text(const Json& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

/// Takes the parser's events, and keeps an object's members. What lies inside a member is written back as
/// text at once, which keeps the order of its keys and needs no tree.
class MemberReader {
 public:
  std::string_view refusal = "is not JSON";  ///< The start of a syntax error's message.
  JsonLine members;

  bool null() { return add_scalar(nullptr); }
  bool boolean(bool truth) { return add_scalar(truth); }
  bool number_integer(int64_t number) { return add_scalar(number); }
  bool number_unsigned(uint64_t number) { return add_scalar(number); }
  bool number_float(double number, const std::string& /*spelling*/) { return add_scalar(number); }
  static bool binary(const Json::binary_t& /*bytes*/) { return false; }  // Text has none.

  bool string(std::string& words) {
    if (depth_ != 1) return add_scalar(std::move(words));
    member_->text = std::move(words);
    return true;
  }

  bool key(const std::string& name) {
    if (depth_ > 1) {
      append(compact_text(name) + ':');
    } else {
      member_ = &members.insert_or_assign(name, JsonLineMember{}).first->second;
    }
    return true;
  }

  bool start_object(size_t /*size*/) { return open(MemberKind::object, "{"); }
  bool end_object() { return close('}'); }
  bool start_array(size_t /*size*/) { return open(MemberKind::list, "["); }
  bool end_array() { return close(']'); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& fault) const {
    throw Error(text(refusal, ": ", json_fault(fault)));
  }

 private:
  static Error no_object(std::string_view type) { return Error(text("must be a JSON object, not ", type)); }

  /// To the member's text, after a comma if a value is before it.
  void append(std::string_view part) {
    std::string& written = member_->text;
    const bool follows_value =
        !written.empty() && !written.ends_with('[') && !written.ends_with('{') && !written.ends_with(':');
    if (follows_value) written += ',';
    written += part;
  }

  bool add_scalar(const Json& value) {
    if (depth_ == 0) throw no_object(value.type_name());
    if (depth_ == 1) member_->kind = MemberKind::number_or_boolean;
    append(compact_text(value));
    return true;
  }

  bool open(MemberKind kind, std::string_view bracket) {
    constexpr int deepest = 64;  // Writing a member into a file recurses.
    if (depth_ == deepest) throw Error(text("is nested more than ", deepest, " deep"));
    if (depth_ == 0 && kind == MemberKind::list) throw no_object("array");
    if (depth_ == 1) member_->kind = kind;
    if (depth_ > 0) append(bracket);
    ++depth_;
    return true;
  }

  bool close(char bracket) {
    if (--depth_ > 0) member_->text += bracket;
    return true;
  }

  int depth_ = 0;                     ///< The brackets that are open: 1 among the object's own members.
  JsonLineMember* member_ = nullptr;  ///< The one that is being read.
};

/// The members that the reader finds, with those that are null.
JsonLine members_of_file(std::string_view contents, std::string_view file, MemberReader reader = {}) {
  try {
    Json::sax_parse(contents, &reader);
  } catch (const Error& fault) {
    throw file_error(file, fault.what());
  }
  return std::move(reader.members);
}

bool is_null(const JsonLineMember& member) {
  return member.kind != MemberKind::string && member.text == "null";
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

std::string json_list(const std::vector<std::string>& words) { return compact_text(Json(words)); }

std::string json_sizes(const std::vector<int64_t>& sizes) { return text('[', join(sizes, ","), ']'); }

Settings read_json_object(std::string_view contents, std::string_view file) {
  Settings members;
  for (auto& [key, member] : members_of_file(contents, file)) {
    if (!is_null(member)) members[key] = std::move(member.text);
  }
  return members;
}

JsonMembers read_json_members(std::string_view contents, std::string_view file) {
  JsonMembers members;
  for (const auto& [key, member] : members_of_file(contents, file))
    members[key] = member.kind == MemberKind::string ? compact_text(member.text) : member.text;
  return members;
}

std::vector<std::string> read_json_items(std::string_view contents, std::string_view file) {
  MemberReader reader;  // It takes the whole text for the value of a member.
  reader.start_object(1);
  reader.key("whole");
  const JsonLineMember whole = members_of_file(contents, file, std::move(reader)).at("whole");
  if (whole.kind != MemberKind::list) throw file_error(file, "must hold a JSON list");
  return json_items(whole.text).value();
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
  MemberReader reader;
  reader.refusal = "is not one whole JSON object";
  Json::sax_parse(line, &reader);
  std::erase_if(reader.members, [](const auto& member) { return is_null(member.second); });
  return std::move(reader.members);
}

}  // namespace graft
