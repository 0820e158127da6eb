#pragma once

#include <string_view>

#include "models/data/jinja/value.h"

// The parts of a value. What does not exist is undefined, but to look into what is undefined throws.

namespace graft::jinja {

/// whole.name, where the name must outlive the result.
Value attribute_of(const Value& whole, std::string_view name);

/// whole[key]. If there is no such item, errors will call it `name`.
Value item_of(const Value& whole, const Value& key, std::string_view name = "[...]");

/// whole[start:stop:step], with none for what is left out.
Value slice_of(const Value& whole, const Value& start, const Value& stop, const Value& step);

}  // namespace graft::jinja
