#pragma once

#include <string>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// A step that stands in for code that cannot be written. It throws an `Error` only once a routine needs it.
Step refusal_step(const GraphState& state, std::string message);

/// The message of such a step, or null for any other.
const std::string* refusal_in(const Step& step);

}  // namespace graft::detail
