#include "models/data/jinja/arguments.h"

#include <algorithm>

#include "models/data/jinja/budget.h"

namespace graft::jinja {

void Arguments::bind_into(std::span<const std::string_view> parameters, std::span<Value> values) const {
  if (positional.size() > parameters.size())
    fail("'", callee, "' takes at most ", parameters.size(), " arguments, not ", positional.size());
  std::copy(positional.begin(), positional.end(), values.begin());
  for (const auto& [name, value] : named) {
    spend(parameters.size());
    const size_t index = std::find(parameters.begin(), parameters.end(), name) - parameters.begin();
    if (index == parameters.size()) fail("'", callee, "' has no argument '", name, "'");
    if (index < positional.size()) fail("'", callee, "' is given the argument '", name, "' twice");
    values[index] = value;
  }
}

}  // namespace graft::jinja
