#pragma once

#include <string>
#include <string_view>

#include "models/data/jinja/syntax.h"

namespace graft::jinja {

/// Throws, with the name and the line, at bad syntax and at an unknown tag. Unknown filters, tests and
/// methods are refused only when they are reached, as published templates have some in branches that no chat
/// takes.
Program parse(std::string_view source, const std::string& name);

}  // namespace graft::jinja
