#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "models/families/family.h"

// Lists of families for messages and help texts, which so name none themselves.
namespace graft {

std::vector<std::string> families_where(const std::function<bool(const Family&)>& holds);

/// Those that can read such samples: the default, the others that are made for them, and then the rest.
std::vector<std::string> families_reading(SampleKind samples);

/// "gpt, lstm or gru", with the conjunction "or".
std::string in_words(const std::vector<std::string>& names, std::string_view conjunction = "and");

}  // namespace graft
