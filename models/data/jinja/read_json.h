#pragma once

#include <string_view>

#include "models/data/jinja/value.h"

namespace graft::jinja {

/// The value that Python's `json.loads` gives, with all its strings of this origin. Errors start with `name`.
Value read_json(std::string_view json, std::string_view name, Origin origin = {});

}  // namespace graft::jinja
