#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "framework/io/metadata.h"

// Flat JSON objects: logs, summaries and configurations.

namespace graft {

using JsonObject = std::vector<std::pair<std::string, std::variant<bool, int64_t, double, std::string>>>;

/// Members that are lists of objects.
using JsonTables = std::vector<std::pair<std::string, std::vector<JsonObject>>>;

/// One line, with the members in this order and numbers at full precision. NaN and infinity become null.
std::string json_text(const JsonObject& object, const JsonTables& tables = {});

std::string json_list(const std::vector<std::string>& words);
std::string json_sizes(const std::vector<int64_t>& sizes);

/// The members that are not null. A string is given as it is, and any other value as its JSON text. Throws,
/// naming the file, unless the text is one object.
Settings read_json_object(std::string_view contents, std::string_view file);

// JSON one level at a time. A value stays JSON text until it is asked for, so what a reader does not look
// into can be written back as it was.

/// An object's members, each as its JSON text: a string has its quotes, and null is "null".
using JsonMembers = std::map<std::string, std::string>;

/// Throws, naming the file, unless the text is one object.
JsonMembers read_json_members(std::string_view contents, std::string_view file);

/// Each item as its JSON text. Throws, naming the file, unless the text is one list.
std::vector<std::string> read_json_items(std::string_view contents, std::string_view file);

JsonMembers json_members(const JsonObject& object);

// These two take the text of a member or an item, and give nothing if it is of another type.
std::optional<std::vector<std::string>> json_items(std::string_view value);
std::optional<std::string> json_word(std::string_view value);

/// The JSON text of an object, indented, with a line end.
std::string json_file_text(const JsonMembers& members);

/// What a message needs of a JSON parser's exception: the place and the cause.
std::string json_fault(const std::exception& fault);

struct JsonLineMember {
  enum class Kind : uint8_t { string, number_or_boolean, list, object };
  Kind kind = Kind::string;
  std::string text;  ///< A string as it is, and any other value as its JSON text.
};
using JsonLine = std::map<std::string, JsonLineMember>;

/// The members of one line of a .jsonl file that are not null. Throws unless it is one object, and leaves it
/// to the caller to name the file and the line.
JsonLine read_json_line(std::string_view line);

}  // namespace graft
