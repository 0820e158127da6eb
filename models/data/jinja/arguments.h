#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "models/data/jinja/value.h"

namespace graft::jinja {

/// The arguments of one call of a filter, test, method, function or macro.
struct Arguments {
  std::string_view callee;
  Values positional;
  std::vector<std::pair<std::string_view, Value>> named;

  /// A value for each parameter, in order; see `Value::given_or`. Throws if an argument is left over.
  ///
  ///   const auto [separator, most] = arguments.bind("sep", "maxsplit");
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    const std::array<std::string_view, sizeof...(Names)> parameters = {names...};
    std::array<Value, sizeof...(Names)> values;
    bind_into(parameters, values);
    return values;
  }

  void bind_into(std::span<const std::string_view> parameters, std::span<Value> values) const;
};

}  // namespace graft::jinja
