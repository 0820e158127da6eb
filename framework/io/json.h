#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "framework/io/metadata.h"

// Flat JSON objects: logs, summaries and configurations.

namespace graft {

using JsonObject = std::vector<std::pair<std::string, std::variant<bool, int64_t, double, std::string>>>;

/// One line, with the members in this order and numbers at full precision. NaN and infinity become null.
std::string json_text(const JsonObject& object);

std::string json_list(const std::vector<std::string>& words);

/// The members that are not null. A string is given as it is, and any other value as its JSON text. Throws,
/// naming the file, unless the text is one object.
Settings read_json_object(std::string_view contents, std::string_view file);

}  // namespace graft
