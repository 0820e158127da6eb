#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "models/data/jinja/syntax.h"
#include "models/data/jinja/traced_text.h"
#include "models/data/jinja/value.h"

namespace graft::jinja {

/// All that a template can see.
struct Inputs {
  std::map<std::string, Value> variables;
  std::optional<int64_t> now;
  size_t bytes = 0;  ///< The size of the data, with which the limits on steps and output grow.
};

/// What the template writes. Errors have its name and the line.
TracedText run(const Program& program, const Inputs& inputs);

}  // namespace graft::jinja
